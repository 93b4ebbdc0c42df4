# proctap-static: the objects of proctap, linked again with archives. scripts/package takes it.
# They are named by path, since link_with would bring along the shared libraries that they use.
own_libraries = folder_libraries + cli_options_lib
own_archives = []
foreach each : own_libraries
  own_archives += each.full_path()
endforeach

# An archive that is added here needs its package in packages.txt, for its licence.
static_link_args = [
  '-static-pie', '-Wl,--gc-sections',
  own_archives,
  '-lbpf', '-lcapstone', '-ldw', '-lelf', '-liberty', '-llzma', '-lncursesw', '-ltinfo', '-lz', '-lzstd',
  # glibc warns of each function that would load a library at run time. libc.cpp replaces them.
  '-Wl,--fatal-warnings',
  # A test checks each archive in this list for its licence.
  '-Wl,--dependency-file=' + meson.current_build_dir() / 'link-inputs',
]
foreach function : ['dlopen', '__libc_dlopen_mode', 'getgrouplist', 'getpwnam_r', 'getpwuid_r']
  static_link_args += '-Wl,--wrap=' + function
endforeach

static_program = executable(
  'proctap-static', '../../src/cli/main.cpp', 'elfutils.cpp', 'fmt.cpp', 'libc.cpp', 'toml.cpp',
  include_directories: includes,
  dependencies: [threads, fmt.partial_dependency(compile_args: true, includes: true)],
  link_args: static_link_args,
  link_depends: own_libraries,
  override_options: ['unity=off'],
  build_by_default: false,
)
alias_target('static', static_program)
