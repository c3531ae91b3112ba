test('report-units', executable('test_units', 'test_units.c', '../../report/command/timeline.c',
  include_directories: root_include, link_with: report_lib, dependencies: [cmocka, glibc]),
  suite: 'reports')

is_sanitized = get_option('b_sanitize') != 'none'
publisher = executable('publisher', 'publisher.c', 'own_frames.c', 'starve.c',
  c_args: is_sanitized ? ['-DSANITIZED'] : [],
  include_directories: root_include, link_with: report_lib, dependencies: glibc)
report_programs = [
  poolshim_command,
  publisher,
  shared_module('impostor', 'impostor.c', c_args: '-g0', override_options: 'b_sanitize=none'),
  shared_module('impostor_debug', 'impostor.c', c_args: '-g', link_args: '-Wl,--build-id=sha1',
    override_options: ['strip=false', 'b_sanitize=none']),
]
report_tests = {'bad_input': [], 'diff': [], 'files': [], 'page': [], 'publish': [], 'report': []}

# These preload a library into programs that have no sanitizer runtime.
if not is_sanitized
  real_callers = [shared_module('stack_probe', 'stack_probe.c', 'own_frames.c',
    include_directories: root_include, link_with: report_lib, dependencies: glibc,
    gnu_symbol_visibility: 'hidden')]
  foreach level : nvcc.found() and get_option('gpu_programs').allowed() ? ['-O0', '-O2'] : []
    real_callers += custom_target(input: 'real_callers.cu', output: 'real_callers' + level,
      command: [nvcc, '-g', level, '-std=c++17', '-o', '@OUTPUT@', '@INPUT@'])
  endforeach
  on_the_driver = [
    executable('sites_program', 'sites_program.c', c_args: '-g', link_with: sim_lib,
      dependencies: [cuda_headers, glibc]),
    shared_module('sites_plugin', 'sites_plugin.c', c_args: '-g', link_with: sim_lib,
      dependencies: cuda_headers),
  ]
  report_tests += {'real_stacks': real_callers, 'run': shim_lib, 'shim': [shim_lib, on_the_driver]}
endif

foreach name, needs : report_tests
  test('report-' + name.replace('_', '-'), python,
    args: ['-B', files('test_@0@.py'.format(name)), meson.project_build_root()],
    depends: [report_programs, needs], suite: 'reports', timeout: 180)
endforeach

executable('bench_publish', 'bench_publish.c',
  include_directories: root_include, link_with: report_lib, dependencies: glibc)
benchmark('merge', python, args: ['-B', files('bench_merge.py'), meson.project_build_root()],
  depends: poolshim_command, timeout: 300)
