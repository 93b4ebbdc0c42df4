process_uses = [emit, kernel, target]
process_lib = static_library(
  'process', 'argv.cpp', 'rules.cpp', 'selector.cpp',
  dependencies: process_uses,
)
process = declare_dependency(link_with: process_lib, dependencies: process_uses)
