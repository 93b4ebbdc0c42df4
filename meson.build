project(
  'proctap', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  # Most of a file's compile time goes to library headers, so a target's files are compiled together.
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=release', 'unity=on', 'unity_size=10'],
)

add_project_arguments(
  '-Wshadow', '-Wconversion', '-Wno-sign-conversion', '-Wno-missing-field-initializers',
  '-Wno-subobject-linkage',  # it takes the files of a unit for headers
  language: 'cpp',
)

includes = include_directories('include', 'src')
fmt = dependency('fmt')
if fmt.version().version_compare('>= 12')
  # The sources take fmt::format from <fmt/core.h>, the lighter header in fmt 9.
  add_project_arguments('-DFMT_DEPRECATED_HEAVY_CORE', language: 'cpp')
endif
json = dependency('nlohmann_json')
threads = dependency('threads')

subdir('bpf')

# Each folder declares a dependency named after it, and a library with _lib after that name.
folder_libraries = []
foreach source_folder : [
  'base',
  'elf',
  'sites',
  'usdt',
  'functions',
  'beam',
  'catalog',
  'options',
  'emit',
  'target',
  'kernel',
  'process',
  'stacks',
  'hits',
  'attach',
  'trace',
  'output',
  'report',
  'top',
  'cli',
]
  subdir('src' / source_folder)
  folder_libraries += get_variable(source_folder + '_lib')
endforeach

# Declared here so that the binary is build/proctap.
proctap = executable('proctap', 'src/cli/main.cpp', dependencies: cli, install: true)

subdir('library')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
