test('kernel', executable('unit_kernel', 'record_queue_test.cpp', dependencies: [kernel, doctest_main]))
