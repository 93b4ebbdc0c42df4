elf_uses = [base, dependency('libdw'), dependency('libelf'), dependency('zlib')]
elf_lib = static_library(
  'elf_files', 'debug_file.cpp', 'dwarf_file.cpp', 'elf_file.cpp', 'symbolizer.cpp', 'symbols.cpp',
  dependencies: elf_uses,
)
elf = declare_dependency(link_with: elf_lib, dependencies: elf_uses)
