test('hits', executable(
  'unit_hits', 'filter_test.cpp', 'spans_test.cpp', 'stats_test.cpp',
  include_directories: '..',
  dependencies: [hits, doctest_main],
))
