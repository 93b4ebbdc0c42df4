# Each catalog/PROVIDER.json and catalog/defs/PROVIDER.json becomes a string in the binary. Changing
# one reconfigures the build.
builtin_entries = []
foreach provider : ['beam', 'erlang', 'hotspot', 'libstdcxx', 'postgresql', 'python']
  text = import('fs').read('../../catalog' / provider + '.json')
  builtin_entries += 'Embedded{"' + provider + '", true, R"json(' + text + ')json"},'
endforeach
foreach provider : ['libvirt', 'php', 'ruby']
  file = '../../catalog/defs' / provider + '.json'
  builtin_entries += 'Embedded{"' + provider + '", false, R"json(' + import('fs').read(file) + ')json"},'
  install_data(file, install_dir: get_option('datadir') / 'proctap/defs', install_tag: 'runtime')
endforeach
builtin_catalogs = configure_file(
  input: 'builtin_catalogs.h.in',
  output: 'builtin_catalogs.h',
  configuration: {'entries': '\n'.join(builtin_entries)},
)

catalog_lib = static_library(
  'catalog',
  'beam_query.cpp',
  'catalog.cpp', 'd_preprocessor.cpp', 'd_tokens.cpp', 'd_types.cpp', 'function_listing.cpp',
  'function_pattern.cpp', 'function_search.cpp', 'json_catalog.cpp', 'json_tree.cpp', 'listing.cpp',
  'marker_arguments.cpp', 'pattern.cpp', 'postgresql.cpp', 'provider_file.cpp', 'selection.cpp',
  'signature.cpp', 'unmatched.cpp', builtin_catalogs,
  dependencies: [base, json, sites],
)
catalog = declare_dependency(link_with: catalog_lib, dependencies: [base, sites])
