foreach name, sources : {
  'arena': [],
  'host_memory': files('../../shim/cache/host_memory.c'),
  'pool_model': [],
  'pool_policy': [],
  'timeline': files('../../shim/profile/timeline.c'),
}
  test(name,
    executable('test_' + name, 'test_' + name + '.c', sources,
      include_directories: root_include, dependencies: cmocka, link_with: [pool_lib, report_lib]),
    workdir: meson.current_source_dir(), suite: 'unit', timeout: 120)
endforeach
