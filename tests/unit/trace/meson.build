test('trace', executable(
  'unit_trace', 'containers_test.cpp', 'deaths_test.cpp', 'lifecycle_test.cpp', 'options_test.cpp',
  include_directories: '..',
  dependencies: [trace, doctest_main],
))
