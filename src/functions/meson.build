# The shared Capstone adds 3.4 MB to every run, with the tables of a dozen architectures. The linker
# takes only x86 from the static one if the others' entry points are defined already.
unused_architectures = []
foreach name : ['AArch64', 'ARM', 'EVM', 'M680X', 'M68K', 'Mips', 'PPC', 'Sparc', 'SystemZ', 'TMS320C64x', 'XCore']
  unused_architectures += f'-Wl,--defsym=@name@_global_init=0,--defsym=@name@_option=0'
endforeach
capstone = declare_dependency(
  dependencies: dependency('capstone', static: true),
  link_args: unused_architectures,
)

functions_uses = [sites, capstone]
functions_lib = static_library(
  'functions',
  'abi.cpp', 'arguments.cpp', 'body.cpp', 'call_sites.cpp', 'choice.cpp', 'debug_info.cpp',
  'decode_arm64.cpp', 'decode_x86.cpp', 'dwarf_type.cpp', 'file_code.cpp', 'function_file.cpp',
  'names.cpp', 'symbol_list.cpp',
  dependencies: functions_uses,
)
functions = declare_dependency(link_with: functions_lib, dependencies: functions_uses)
