test('attach', executable(
  'unit_attach', 'address_spaces_test.cpp', 'attachments_test.cpp', 'planner_test.cpp', 'regions_test.cpp',
  include_directories: '..',
  dependencies: [attach, doctest_main],
))
