emit_lib = static_library('emit', 'emitter.cpp', 'gaps.cpp', 'held_events.cpp', dependencies: base)
emit = declare_dependency(link_with: emit_lib, dependencies: base)
