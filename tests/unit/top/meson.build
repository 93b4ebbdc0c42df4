test('top', executable('unit_top', 'view_test.cpp', dependencies: [top, doctest_main]))
