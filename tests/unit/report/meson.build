test(
  'report',
  executable(
    'unit_report', 'bounds_test.cpp', 'events_test.cpp', 'processes_test.cpp', 'postgresql_test.cpp', 'reading_test.cpp',
    'slices_test.cpp', 'stacks_test.cpp', 'unpacker_test.cpp', 'charts_test.cpp',
    dependencies: [report, line_invariants, output, json, doctest_main, dependency('libzstd'), dependency('zlib')],
    override_options: ['optimization=0'],
  ),
)
