doctest_main = declare_dependency(
  link_with: static_library('doctest_main', 'unit/main.cpp', dependencies: dependency('doctest')),
  dependencies: dependency('doctest'),
)

subdir('fuzz')

# Each folder builds one doctest program, unit_FOLDER, and registers it with test().
foreach folder : ['base', 'elf', 'usdt', 'functions', 'catalog', 'options', 'emit', 'process', 'stacks', 'hits', 'attach', 'trace', 'output', 'report', 'top', 'cli']
  subdir('unit' / folder)
endforeach
