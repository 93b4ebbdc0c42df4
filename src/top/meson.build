# Linked statically, so that no other command maps it or waits for it to be loaded.
# Its flags for the compiler are left out, since they would lower _XOPEN_SOURCE.
ncurses = dependency('ncursesw', static: true).partial_dependency(link_args: true, links: true)
top_uses = [base, ncurses]
top_lib = static_library(
  'top', 'activity.cpp', 'table.cpp', 'top_sink.cpp', 'view.cpp', 'terminal.cpp',
  dependencies: top_uses,
)
top = declare_dependency(link_with: top_lib, dependencies: top_uses)
