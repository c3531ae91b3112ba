stack_probe = shared_module('stack_probe', 'stack_probe.c', 'own_frames.c',
  include_directories: root_include, link_with: report_lib, dependencies: glibc,
  gnu_symbol_visibility: 'hidden')
