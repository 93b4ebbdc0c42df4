test('emit', executable(
  'unit_emit', 'emitter_test.cpp', 'held_events_test.cpp', 'gaps_test.cpp', 'flight_test.cpp',
  dependencies: [emit, doctest_main],
))
