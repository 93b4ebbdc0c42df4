clang = find_program('clang', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)
libbpf = dependency('libbpf', version: '>= 1.1')

bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), '')
assert(bpf_arch != '', 'proctap runs on x86-64 and arm64')

# The programs take only integer types and libbpf's helpers from the build machine's headers.
# Debian keeps <asm/types.h> in a folder of this name; elsewhere it is directly in /usr/include.
build_triplet = build_machine.cpu_family() + '-linux-gnu'
bpf_flags = [
  '-target', 'bpfel', '-mcpu=v3', '-O2', '-g', '-fno-strict-aliasing', '-Wall', '-D__TARGET_ARCH_' + bpf_arch,
  '-I', meson.current_source_dir(), '-idirafter', '/usr/include' / build_triplet,
  '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()), '-fdebug-compilation-dir=.',
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

bpf_compile = [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
# A .bpf.c file is compiled on its own. A .bpf.h file is part of the one .bpf.c that includes it.
bpf_objects = []
foreach unit : [
  'shared/common', 'shared/inquire', 'hold/hold',
  'marker/marker', 'marker/send', 'marker/memory', 'marker/literals', 'marker/filter', 'marker/spans', 'marker/stack', 'marker/stats',
  'marker/stats_keys', 'marker/calls', 'marker/statements', 'marker/beam', 'marker/beam_ids', 'marker/io', 'marker/io_texts',
]
  name = unit.split('/')[1]
  bpf_objects += custom_target(
    input: unit + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.d',
    command: bpf_compile,
  )
endforeach

# The same programs and maps twice; processes.bpf.c says why.
bpf_skeletons = []
foreach suffix, defines : {'': [], '_without_casts': ['-DWITHOUT_CASTS']}
  processes = custom_target(
    input: 'process/processes.bpf.c',
    output: f'processes@suffix@.bpf.o',
    depfile: f'processes@suffix@.d',
    command: [bpf_compile, defines],
  )
  linked = custom_target(
    input: [bpf_objects, processes],
    output: f'programs@suffix@.bpf.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  bpf_skeletons += custom_target(
    input: linked,
    output: f'programs@suffix@.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', f'programs@suffix@_bpf'],
    capture: true,
  )
endforeach
wire = declare_dependency(include_directories: include_directories('shared'))
