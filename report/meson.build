subdir('settings')
subdir('trace')

# Linked into the preloaded object, so it uses glibc alone.
report_sources = files('escape.c', 'notice.c', 'output.c', 'process.c')
report_lib = static_library('report', report_sources, settings_sources, trace_format_sources,
  include_directories: root_include, dependencies: glibc,
  pic: true, gnu_symbol_visibility: 'hidden')

subdir('command')
