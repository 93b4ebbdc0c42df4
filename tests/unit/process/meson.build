test('process', executable(
  'unit_process', 'argv_test.cpp', 'environment_test.cpp',
  dependencies: [process, doctest_main],
))
