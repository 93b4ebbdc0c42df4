invariants = declare_dependency(
  link_with: static_library('invariants', 'invariants.cpp', dependencies: [beam, catalog, usdt]),
  include_directories: '.',
  dependencies: [beam, catalog, usdt],
)
line_invariants = declare_dependency(
  link_with: static_library('line_invariants', 'line_invariants.cpp', dependencies: [report, json]),
  include_directories: '.',
  dependencies: report,
)

# Only clang can link these. scripts/fuzz builds and runs them.
foreach name, rules : {
  'note': 'of_elf_file', 'operand': 'of_operands', 'signature': 'of_pattern', 'provider': 'of_catalog',
  'function': 'of_function_pattern', 'line': 'of_recorded_line',
}
  executable(
    'fuzz_' + name, 'fuzzer.cpp',
    cpp_args: '-DINVARIANTS=' + rules,
    link_args: '-fsanitize=fuzzer',
    dependencies: name == 'line' ? line_invariants : invariants,
    build_by_default: false,
  )
endforeach
