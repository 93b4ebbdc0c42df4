test('elf', executable(
  'unit_elf', 'line_table_test.cpp', 'symbolizer_test.cpp',
  dependencies: [invariants, doctest_main],
))
