kernel_lib = static_library(
  'kernel',
  'hold_programs.cpp', 'host.cpp', 'linker.cpp', 'programs.cpp', 'record_queue.cpp', 'ring.cpp',
  'row_maps.cpp', 'side_band.cpp', 'support.cpp', bpf_skeletons,
  dependencies: [base, libbpf, target, wire],
)
kernel = declare_dependency(link_with: kernel_lib, dependencies: [base, libbpf, target, wire])
