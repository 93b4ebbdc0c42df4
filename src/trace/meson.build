trace_uses = [attach, beam, options, usdt]
trace_lib = static_library(
  'trace',
  'engine.cpp', 'event_loop.cpp', 'kernel_losses.cpp', 'lifecycle.cpp', 'preflight.cpp',
  'ring_reader.cpp', 'scanner.cpp', 'sink_wait.cpp', 'tracer.cpp', 'validate.cpp',
  cpp_args: '-DPROCTAP_VERSION="@0@"'.format(meson.project_version()),
  dependencies: trace_uses,
)
trace = declare_dependency(link_with: trace_lib, dependencies: trace_uses)
