process_uses = [emit, kernel, target]
process_lib = static_library(
  'process', 'argv.cpp', 'container_rules.cpp', 'environment.cpp', 'program_files.cpp', 'rules.cpp',
  'selector.cpp', 'unmatched.cpp',
  dependencies: process_uses,
)
process = declare_dependency(link_with: process_lib, dependencies: process_uses)
