elf_uses = [
  base, dependency('libdw'), dependency('libelf'), dependency('liblzma'), dependency('zlib'),
  meson.get_compiler('cpp').find_library('iberty'),
]
elf_lib = static_library(
  'elf_files', 'debug_file.cpp', 'debuginfod.cpp', 'demangle.cpp', 'dwarf_file.cpp', 'elf_file.cpp',
  'line_table.cpp', 'mini_debug_info.cpp', 'symbolizer.cpp', 'symbols.cpp',
  dependencies: elf_uses,
)
elf = declare_dependency(link_with: elf_lib, dependencies: elf_uses)
