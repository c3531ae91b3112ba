settings_test_lib = static_library('settings_under_test',
  settings_show_sources, replay_sources,
  include_directories: root_include, link_with: [pool_lib, report_lib])
under_test = declare_dependency(link_with: settings_test_lib, include_directories: root_include)

test('setting values',
  executable('test_values', 'test_values.c', dependencies: [under_test, cmocka]),
  suite: 'settings')

# In suite stress too, which is run again under the sanitizers.
foreach target, run : {
  'settings': ['5000', files('fixtures/environment.txt')],
  'trace': ['5000', files('fixtures/trace-v1.csv', 'fixtures/rmm.csv')],
}
  test('fuzz ' + target,
    executable('fuzz_' + target, 'fuzz_main.c', 'fuzz_@0@.c'.format(target),
      dependencies: under_test),
    args: ['1', run], suite: ['settings', 'stress'], timeout: 180)
endforeach

actor = executable('actor', 'actor.c', dependencies: [cuda_headers, glibc])
settings_programs = [
  poolshim_command, shim_lib, sim_lib, actor,
  executable('list_settings', 'list_settings.c', dependencies: under_test),
  shared_module('broken_driver', 'broken_driver.c'),
  # A privileged process ignores $ORIGIN, so these paths are absolute.
  executable('linked_actor', 'actor.c', dependencies: [cuda_headers, glibc],
    link_with: [shim_lib, sim_lib],
    link_args: ['-Wl,--no-as-needed,@0@,@1@'.format(shim_lib.full_path(), sim_lib.full_path())],
    build_rpath: ':'.join([meson.project_build_root() / 'shim', sim_dir])),
]

foreach name : ['config', 'doctor', 'effects', 'replay', 'trace_forms', 'tune']
  test(name.replace('_', ' '), python,
    args: ['-B', files('test_@0@.py'.format(name)), meson.project_build_root()],
    depends: settings_programs, suite: 'settings', timeout: 180)
endforeach

# The stamp keeps the simulated driver off the test's library path.
built = custom_target(output: 'built.stamp', depends: settings_programs, command: ['touch', '@OUTPUT@'])
test('replay on a GPU', python,
  args: ['-B', files('test_replay.py'), meson.project_build_root(), '--gpu'],
  depends: built, suite: 'gpu', is_parallel: false, timeout: 300)

benchmark('tune', python, args: ['-B', files('bench_tune.py'), meson.project_build_root()],
  depends: poolshim_command, timeout: 600)
