# By path, not link_with: that would add a run path, and the real driver would never be found.
linked_to_driver = {'link_args': [sim_lib.full_path()], 'link_depends': sim_lib}

plugin_variants = {
  'allocator': {},
  'asker': {},
  'asker_linked': {
    'sources': 'asker.c',
    'link_args': ['-Wl,--no-as-needed', sim_lib.full_path()],
    'link_depends': sim_lib,
  },
  'chain1': {'sources': 'chain.c', 'c_args': '-DLINK=1'},
  'chain2': {'sources': 'chain.c', 'c_args': '-DLINK=2'},
  'chain3': {'sources': 'chain.c', 'c_args': '-DLINK=3'},
  'dlsym_wrapper': {},
  'exporter': linked_to_driver,
  'interposer': {},
  'linked': linked_to_driver,
  'namesake': {'sources': ['namesake.c', 'asker.c']},
  'not_libunwind': {'sources': 'empty.c', 'link_args': '-Wl,-soname,libunwind.so.8'},
  'threaded_constructor': linked_to_driver,
  'twin_a': {'sources': 'twin.c', 'c_args': '-DNAME=twin_a'},
  'twin_b': {'sources': 'twin.c', 'c_args': '-DNAME=twin_b'},
}
if add_languages('cpp', required: false, native: false)
  plugin_variants += {'thrower': {'sources': 'thrower.cpp'}}
endif

plugins = [shared_module('libmpi.so', 'empty.c', name_prefix: '', name_suffix: '40')]
foreach name, variant : plugin_variants
  plugins += shared_module(name,
    name_prefix: '',
    include_directories: root_include,
    dependencies: [cuda_headers, glibc],
    kwargs: {'sources': name + '.c'} + variant,
  )
endforeach
