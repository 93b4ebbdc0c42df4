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
json = dependency('nlohmann_json')
threads = dependency('threads')

# Each folder declares a dependency named after it.
subdir('src/base')
subdir('src/elf')
subdir('src/sites')
subdir('src/usdt')
subdir('src/functions')
subdir('src/beam')
subdir('src/catalog')
subdir('src/options')
subdir('bpf')
subdir('src/emit')
subdir('src/target')
subdir('src/kernel')
subdir('src/process')
subdir('src/stacks')
subdir('src/hits')
subdir('src/attach')
subdir('src/trace')
subdir('src/output')
subdir('src/report')
subdir('src/cli')

# Declared here so that the binary is build/proctap.
proctap = executable('proctap', 'src/cli/main.cpp', dependencies: cli, install: true)

subdir('library')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
