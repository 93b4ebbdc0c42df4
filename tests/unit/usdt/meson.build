test('usdt', executable(
  'unit_usdt', 'marker_file_test.cpp', 'operand_test.cpp',
  dependencies: [invariants, doctest_main],
))
