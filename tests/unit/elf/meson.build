test('elf', executable('unit_elf', 'symbolizer_test.cpp', dependencies: [invariants, doctest_main]))
