test('base', executable('unit_base', 'spelling_test.cpp', 'text_test.cpp', dependencies: [base, doctest_main]))
