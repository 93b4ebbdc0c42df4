target_lib = static_library(
  'target', 'cgroups.cpp', 'hold.cpp', 'launch.cpp', 'procfs.cpp', 'users.cpp',
  dependencies: base,
)
target = declare_dependency(link_with: target_lib, dependencies: base)
