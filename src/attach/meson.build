attach_uses = [catalog, elf, emit, hits, kernel, process, sites, target, stacks]
attach_lib = static_library(
  'attach',
  'address_spaces.cpp', 'armed_file.cpp', 'arming.cpp', 'attachments.cpp', 'code_copy.cpp',
  'code_file.cpp', 'code_files.cpp', 'copied_code.cpp', 'held_code.cpp', 'lease.cpp', 'mapping_queue.cpp',
  'named_files.cpp', 'planner.cpp', 'regions.cpp', 'semaphores.cpp',
  dependencies: attach_uses,
)
attach = declare_dependency(link_with: attach_lib, dependencies: attach_uses)
