emit_uses = [catalog, options]
emit_lib = static_library(
  'emit', 'emitter.cpp', 'flight_recorder.cpp', 'gaps.cpp', 'held_events.cpp', 'hit_queue.cpp',
  'triggers.cpp',
  dependencies: emit_uses,
)
emit = declare_dependency(link_with: emit_lib, dependencies: emit_uses)
