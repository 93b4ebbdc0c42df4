beam_lib = static_library(
  'beam',
  'beam_file.cpp', 'callback_sites.cpp', 'drivers.cpp', 'image.cpp', 'layout.cpp',
  'io_calls.cpp', 'io_sites.cpp', 'late_callbacks.cpp', 'uses.cpp',
  dependencies: functions,
)
beam = declare_dependency(link_with: beam_lib, dependencies: functions)
