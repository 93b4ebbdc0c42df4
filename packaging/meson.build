prefix = get_option('prefix')
datadir = prefix / get_option('datadir')
config = prefix / get_option('sysconfdir') / 'proctap/proctap.toml'

# scripts/package takes the files that are tagged runtime, man or doc.
configure_file(
  input: 'proctap.service.in',
  output: 'proctap.service',
  configuration: {'program': prefix / get_option('bindir') / 'proctap', 'config': config},
  install_dir: 'lib/systemd/system',
  install_tag: 'runtime',
)
meson.add_install_script('install-config', files('proctap.toml'), config, install_tag: 'runtime')
install_data('../schema/events.schema.json', install_dir: datadir / 'proctap', install_tag: 'runtime')
install_data('../README.md', install_dir: datadir / 'doc/proctap', install_tag: 'doc')
foreach folder : ['docs', 'examples']
  install_subdir('..' / folder, install_dir: datadir / 'doc/proctap', install_tag: 'doc')
endforeach

subdir('static')

if not meson.can_run_host_binaries()
  message('The man page and the completions are left out of a cross build.')
  subdir_done()
endif

make_manual = executable(
  'make-manual', 'manual/completions.cpp', 'manual/main.cpp', 'manual/man_page.cpp',
  dependencies: cli_options,
)
manual = []
foreach file : [
  ['proctap.1.in', 'proctap.1', get_option('mandir') / 'man1'],
  ['proctap.bash.in', 'proctap', datadir / 'bash-completion/completions'],
  ['proctap.zsh.in', '_proctap', datadir / 'zsh/site-functions'],
  ['proctap.fish.in', 'proctap.fish', datadir / 'fish/vendor_completions.d'],
]
  manual += custom_target(
    file[0],
    input: 'manual' / file[0],
    output: file[1],
    command: [
      make_manual, '@INPUT@',
      '{{version}}', meson.project_version(), '{{config}}', config, '{{datadir}}', datadir,
    ],
    capture: true,
    install: true,
    install_dir: file[2],
    install_tag: 'man',
  )
endforeach
alias_target('manual', manual)
