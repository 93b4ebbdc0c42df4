test(
  'output',
  executable(
    'unit_output', 'json_test.cpp', 'stats_test.cpp', 'text_test.cpp', 'output_test.cpp', 'otlp_test.cpp',
    dependencies: [output, json, doctest_main],
    override_options: ['optimization=0'],  # the library under test is optimised; this compiles faster
  ),
  timeout: 120,
)
