# Part of the library, so the parsers of command lines and of TOML belong in src/cli.
options_lib = static_library(
  'options', 'event_filter.cpp', 'quantity.cpp', 'reload.cpp', 'tracing.cpp', 'values.cpp',
  dependencies: base,
)
options = declare_dependency(link_with: options_lib, dependencies: base)
