hits_uses = [catalog, emit, kernel, sites, target]
hits_lib = static_library(
  'hits', 'filter.cpp', 'hit_decoder.cpp', 'marker_table.cpp', 'row_keys.cpp', 'spans.cpp', 'spec.cpp',
  'stats.cpp',
  dependencies: hits_uses,
)
hits = declare_dependency(link_with: hits_lib, dependencies: hits_uses)
