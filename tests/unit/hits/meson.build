test('hits', executable(
  'unit_hits', 'spans_test.cpp', 'stats_test.cpp', 'where_test.cpp',
  include_directories: '..',
  dependencies: [hits, doctest_main],
))
