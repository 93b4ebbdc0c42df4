usdt_lib = static_library(
  'usdt', 'marker_file.cpp', 'nops.cpp', 'operand_arm64.cpp', 'operand_parser.cpp', 'operand_x86.cpp',
  dependencies: [elf, sites],
)
usdt = declare_dependency(link_with: usdt_lib, dependencies: [elf, sites])
