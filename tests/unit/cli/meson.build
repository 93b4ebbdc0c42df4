test(
  'cli',
  executable('unit_cli', 'request_test.cpp', dependencies: [cli_options, doctest_main]),
)
