# Reading the command line and the configuration needs no tracer, so tests link it alone.
cli_options_lib = static_library(
  'cli_options',
  'arguments.cpp',
  'config_file.cpp',
  'help.cpp',
  'load.cpp',
  'rows/commands.cpp',
  'rows/output.cpp',
  'rows/recordings.cpp',
  'status.cpp',
  'verbs.cpp',
  dependencies: [options, output, dependency('CLI11'), dependency('tomlplusplus')],
)
cli_options = declare_dependency(link_with: cli_options_lib, dependencies: [options, output])

cli_uses = [catalog, cli_options, kernel, output, report, target, top, trace, usdt]
cli_lib = static_library(
  'cli',
  'collect.cpp',
  'dispatch.cpp',
  'doctor.cpp',
  'export.cpp',
  'export_otlp.cpp',
  'jobs.cpp',
  'input.cpp',
  'list.cpp',
  'notifier.cpp',
  'recorded_markers.cpp',
  'reload.cpp',
  'report.cpp',
  'session.cpp',
  'show.cpp',
  'signals.cpp',
  'top.cpp',
  'trace.cpp',
  dependencies: [cli_uses, json],
)
cli = declare_dependency(link_with: cli_lib, dependencies: cli_uses)
