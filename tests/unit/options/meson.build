test('options', executable(
  'unit_options', 'quantity_test.cpp', 'tracing_test.cpp',
  dependencies: [options, doctest_main],
))
