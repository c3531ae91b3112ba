test('install', python,
  args: ['-B', files('test_install.py'), meson.project_build_root(), cuda_root],
  depends: [actor, sim_lib], suite: 'install', timeout: 900)
