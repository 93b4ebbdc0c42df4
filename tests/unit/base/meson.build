test('base', executable('unit_base', 'in_root_test.cpp', 'spelling_test.cpp', 'sql_test.cpp', 'text_test.cpp', 'where_test.cpp', dependencies: [base, doctest_main]))
