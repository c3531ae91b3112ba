embed = find_program('page/embed.sh')
page_parts = {
  'style': ['page/style.css'],
  'body': ['page/body.html'],
  'script': ['page/common.js', 'page/summary.js', 'page/timeline.js', 'page/flame.js',
             'page/sites.js'],
}
page = []
foreach name, sources : page_parts
  page += custom_target(input: sources, output: name + '.inc', command: [embed, '@INPUT@'],
    capture: true)
endforeach

# The way from the command to the library is relative, so that an installation can be moved.
bindir = get_option('prefix') / get_option('bindir')
libdir = get_option('prefix') / get_option('libdir')
shared_folder = ''
way_up = '.'
foreach part : bindir.strip('/').split('/')
  if way_up == '.' and libdir.startswith(shared_folder + '/' + part + '/')
    shared_folder += '/' + part
  else
    way_up += '/..'
  endif
endforeach
folders = configuration_data()
folders.set_quoted('INSTALLED_LIBDIR', libdir)
folders.set_quoted('LIBDIR_FROM_BINDIR', way_up + ('@' + libdir).replace('@' + shared_folder, ''))
configure_file(output: 'folders.h', configuration: folders)

poolshim_command = executable('poolshim',
  'command.c', 'csv.c', 'diff.c', 'document.c', 'folded.c', 'html.c', 'imbalance.c', 'job.c',
  'load.c', 'locate.c', 'main.c', 'pairing.c', 'report.c', 'run.c', 'timeline.c',
  page, inspect_sources, tune_sources,
  include_directories: root_include,
  link_with: [report_lib, pool_lib],
  dependencies: [dependency('json-c', version: '>=0.14'), inspect_dependencies],
  install: true,
)
