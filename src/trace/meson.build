trace_uses = [attach, beam, options, usdt]
trace_lib = static_library(
  'trace',
  'deaths.cpp', 'engine.cpp', 'event_loop.cpp', 'failed_execs.cpp', 'fault_files.cpp',
  'kernel_losses.cpp', 'lifecycle.cpp', 'preflight.cpp', 'ring_reader.cpp', 'scanner.cpp',
  'sent_ahead.cpp', 'sink_wait.cpp', 'titles.cpp', 'tracer.cpp', 'validate.cpp',
  cpp_args: '-DPROCTAP_VERSION="@0@"'.format(meson.project_version()),
  dependencies: trace_uses,
)
trace = declare_dependency(link_with: trace_lib, dependencies: trace_uses)
