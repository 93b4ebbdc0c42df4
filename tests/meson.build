# The libraries under test keep the build's optimisation.
quick_to_compile = get_option('optimization') in ['2', '3'] ? ['-O1'] : []
doctest_main = declare_dependency(
  link_with: static_library(
    'doctest_main', 'unit/main.cpp', dependencies: dependency('doctest'), cpp_args: quick_to_compile,
  ),
  dependencies: dependency('doctest'),
  compile_args: quick_to_compile,
)

subdir('fuzz')

# Each folder builds one doctest program, unit_FOLDER, and registers it with test().
foreach folder : ['base', 'elf', 'usdt', 'functions', 'catalog', 'options', 'emit', 'kernel', 'process', 'stacks', 'hits', 'attach', 'trace', 'output', 'report', 'top', 'cli']
  subdir('unit' / folder)
endforeach
