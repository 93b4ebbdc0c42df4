test('functions', executable(
  'unit_functions', 'functions_test.cpp',
  dependencies: [invariants, doctest_main],
))
