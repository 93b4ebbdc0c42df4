target_lib = static_library(
  'target', 'cgroups.cpp', 'container_files.cpp', 'containers.cpp', 'habits.cpp',
  'held_processes.cpp', 'hold.cpp', 'interrupted_waits.cpp', 'launch.cpp', 'privileged_exec.cpp',
  'procfs.cpp', 'tracee.cpp', 'users.cpp',
  dependencies: [base, elf, json, wire],
)
target = declare_dependency(link_with: target_lib, dependencies: [base, elf, wire])
