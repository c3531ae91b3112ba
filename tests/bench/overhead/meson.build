idle_driver = shared_library('cuda', 'idle_driver.c', soversion: '1', dependencies: cuda_headers)
hits_program = executable('hits', 'hits.c', link_with: idle_driver, dependencies: cuda_headers,
  include_directories: root_include)
alias_target('overhead-programs', shim_lib, hits_program)
