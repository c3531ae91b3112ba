# By path, not link_with: that would add a run path, and the real driver would never be found.
linked_to_driver = {
  'link_args': [sim_lib.full_path()],
  'link_depends': sim_lib,
  'dependencies': cuda_headers,
}

plugins = [shared_module('libmpi.so', 'mpi.c', name_prefix: '', name_suffix: '40')]
foreach name : ['linked', 'exporter']
  plugins += shared_module(name, name + '.c', name_prefix: '', kwargs: linked_to_driver)
endforeach
