subdir('settings')
subdir('trace')

# Linked into the preloaded object, so it uses glibc alone.
libdw_headers = dependency('libdw').partial_dependency(compile_args: true, includes: true)
report_sources = files(
  'advice.c', 'describe.c', 'escape.c', 'json.c', 'notice.c', 'output.c', 'process.c', 'profile.c',
  'publish.c', 'roomy_stack.c', 'rows.c', 'store.c', 'text.c', 'writer.c',
  'symbols/blame.c', 'symbols/debug_info.c', 'symbols/elf_file.c', 'symbols/names.c',
  'symbols/roles.c', 'symbols/stripped.c', 'symbols/symbols.c',
)
report_lib = static_library('report', report_sources, settings_sources, trace_format_sources,
  include_directories: root_include, dependencies: [glibc, libdw_headers],
  pic: true, gnu_symbol_visibility: 'hidden')

subdir('inspect')
subdir('tune')
subdir('command')
