base_lib = static_library(
  'base', 'capabilities.cpp', 'clock.cpp', 'diagnostics.cpp', 'files.cpp', 'in_root.cpp', 'path_search.cpp', 'signal_name.cpp', 'text.cpp', 'wake_signal.cpp',
  'duration_text.cpp', 'owned_event.cpp', 'rfc3339.cpp', 'sql.cpp', 'value_text.cpp', 'where.cpp', 'where_values.cpp',
  include_directories: includes,
  dependencies: fmt,
)
base = declare_dependency(
  link_with: base_lib,
  include_directories: includes,
  dependencies: [fmt, threads],
)
