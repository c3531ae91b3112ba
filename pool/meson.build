pool_sources = files('arena.c', 'cache.c', 'check.c', 'registry.c')
pool_lib = static_library('pool', pool_sources,
  include_directories: root_include, pic: true, gnu_symbol_visibility: 'hidden')
