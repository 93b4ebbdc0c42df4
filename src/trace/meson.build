trace_uses = [catalog, elf, kernel, options, sites, target, usdt]
trace_lib = static_library(
  'trace',
  'address_spaces.cpp', 'argv.cpp', 'armory.cpp', 'code_files.cpp', 'emitter.cpp', 'engine.cpp',
  'engine_steps.cpp', 'event_loop.cpp', 'lifecycle.cpp', 'marker_table.cpp', 'path_watch.cpp',
  'planner.cpp', 'preflight.cpp', 'selector.cpp', 'spans.cpp', 'stacks.cpp', 'stats.cpp',
  'tracer.cpp', 'validate.cpp', 'where.cpp',
  cpp_args: '-DPROCTAP_VERSION="@0@"'.format(meson.project_version()),
  dependencies: trace_uses,
)
trace = declare_dependency(link_with: trace_lib, dependencies: trace_uses)
