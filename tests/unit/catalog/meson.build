test('catalog', executable(
  'unit_catalog', 'catalog_test.cpp', 'selection_test.cpp',
  dependencies: [invariants, doctest_main],
))
