test('stacks', executable(
  'unit_stacks', 'perf_map_test.cpp', 'unwinder_test.cpp',
  include_directories: ['..', '../../fuzz'],
  dependencies: [stacks, doctest_main],
  # The tests unwind this program, and read its DWARF.
  cpp_args: '-g1',
))
