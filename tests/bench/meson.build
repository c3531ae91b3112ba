subdir('overhead')

if not gpu_programs
  subdir_done()
endif

worker_objects = []
foreach source : ['allocators.cu', 'kernels.cu', 'main.cpp', 'meter.cpp', 'timing.cpp',
                  'workloads.cpp']
  worker_objects += custom_target(input: 'worker' / source, output: '@BASENAME@.o',
    depfile: '@BASENAME@.d', command: [nvcc_command, '-c', nvcc_files])
endforeach
bench_programs = [
  custom_target(input: worker_objects, output: 'worker',
    command: [nvcc_command, '-o', '@OUTPUT@', '@INPUT@', '-ldl', '-lpthread']),
  custom_target(input: 'once.cpp', output: 'once', depfile: 'once.d',
    command: [nvcc_command, nvcc_files]),
]

# The folder given to `pip install --target`. The libraries are copied so that the build can move.
rmm_root = get_option('rmm_root')
if rmm_root != ''
  rmm_libraries = []
  foreach library : ['librmm/lib64/librmm.so', 'rapids_logger/lib64/librapids_logger.so']
    rmm_libraries += fs.copyfile(rmm_root / library)
  endforeach
  bench_programs += custom_target(input: 'worker/rmm.cpp', output: 'rmm_plugin.so',
    depfile: 'rmm.d', depends: rmm_libraries,
    command: [nvcc_command, '-shared', '-Xcompiler=-fPIC', nvcc_files,
              '-I', rmm_root / 'librmm/include/rapids', '-isystem', rmm_root / 'librmm/include',
              '-isystem', rmm_root / 'rapids_logger/include',
              '-L', meson.current_build_dir(), '-lrmm', '-Xlinker=-rpath,$ORIGIN'])
endif

alias_target('bench-programs', shim_lib, bench_programs)
