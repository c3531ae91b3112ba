subdir('plugins')

scenario_groups = [
  'api', 'bridge', 'capacity', 'capture', 'errors', 'failures', 'fences', 'interleavings',
  'lifetime', 'loader', 'neighbour', 'pointers', 'process', 'routes', 'second_context', 'sharing',
  'sites', 'threads', 'waiting',
]
scenario_sources = ['card.c', 'driver_calls.c', 'importer.c', 'main.c']
foreach group : scenario_groups
  scenario_sources += 'scenarios' / group + '.c'
endforeach

scenarios = executable('scenarios', scenario_sources,
  c_args: 'thrower' in plugin_variants ? ['-DHAS_CPP_PLUGIN'] : [],
  include_directories: root_include,
  dependencies: [cuda_headers, glibc],
)

run_scenarios = [files('run.py'), '--build', meson.project_build_root()]
scenario_needs = [scenarios, plugins, shim_lib, sim_lib]

foreach group : scenario_groups
  test('scenarios ' + group, python, args: [run_scenarios, '--jobs', '2', group + '.c'],
       depends: scenario_needs, suite: 'preload', timeout: 180)
endforeach
test('scenarios sharing a process', python, args: [run_scenarios, '--jobs', '2', '--share-processes', 'shares'],
     depends: scenario_needs, suite: 'preload', timeout: 180)
test('scenarios under stress', python, args: [run_scenarios, '--jobs', '2', '--timeout', '90', 'stress'],
     depends: scenario_needs, suite: 'stress', timeout: 600)

test('other hosts', python, args: [files('test_hosts.py'), meson.project_build_root(), cuda_root / 'include'],
     depends: [shim_lib, sim_lib], suite: 'preload', timeout: 180)

meson_program = find_program('meson', required: false)
foreach way : meson_program.found() ? ['unoptimised', 'aarch64'] : []
  test('rebuilt ' + way, python,
       args: [files('rebuild.py'), way, meson.project_build_root(), cuda_root, meson_program.full_path()],
       suite: 'rebuilt', timeout: 600)
endforeach

# Meson puts a test's dependencies on its library path, and the simulated driver is one of them.
built = custom_target(output: 'built.stamp', depends: scenario_needs, command: ['touch', '@OUTPUT@'])
foreach name, chosen : {'scenarios': [], 'soak': ['soak']}
  test(name + ' on the card', python, args: [run_scenarios, '--driver', 'real', chosen],
       depends: built, suite: 'gpu', is_parallel: false, timeout: 600)
endforeach

alias_target('preload-programs', scenario_needs)
