stacks_uses = [elf, emit, kernel, target, threads]
stacks_lib = static_library(
  'stacks', 'cursor.cpp', 'module.cpp', 'perf_map.cpp', 'rule.cpp', 'snapshot.cpp', 'source_index.cpp',
  'stacks.cpp', 'unwinder.cpp',
  dependencies: stacks_uses,
)
stacks = declare_dependency(link_with: stacks_lib, dependencies: stacks_uses)
