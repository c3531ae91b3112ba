gpu_programs = get_option('gpu_programs').require(nvcc.found(),
  error_message: 'nvcc was not found').allowed()

if gpu_programs
  # PTX of the oldest architecture runs on any card; sm_90 code spares Hopper the JIT.
  architectures = run_command(nvcc, '--list-gpu-arch', check: true).stdout().split()
  oldest = architectures[0]
  nvcc_command = [nvcc, '-O2', '-DNDEBUG', '-std=c++17', '-Wno-deprecated-gpu-targets',
                  '-gencode', 'arch=@0@,code=@0@'.format(oldest),
                  '-Xcompiler=-Wall,-Wextra', '-I', meson.project_source_root()]
  if 'compute_90' in architectures
    nvcc_command += ['-gencode', 'arch=compute_90,code=sm_90']
  endif
  if get_option('werror')
    nvcc_command += ['-Werror=all-warnings', '-Xcompiler=-Werror']
  endif
  nvcc_files = ['-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@']
endif

# Linked by -L rather than link_with, which would leave an rpath to the simulated driver.
driver_program = executable('driver', 'programs/driver.c', dependencies: cuda_headers,
  link_args: ['-L' + sim_dir, '-l:libcuda.so.1'], link_depends: sim_lib,
  override_options: ['debug=true'])
programs = [driver_program]

if gpu_programs
  toolkit_rpath = '-Xlinker=-rpath,' + cuda_root / 'lib64'
  # Name: source, a header that must be there, flags.
  recipes = {
    'demo': ['demo.cu', 'cuda.h', []],
    'runtime-static': ['runtime.cu', 'cuda.h', []],
    'runtime-shared': ['runtime.cu', 'cuda.h', ['-cudart', 'shared', toolkit_rpath]],
    'behaviour': ['behaviour.cu', 'cuda.h', []],
    'ipc': ['ipc.cpp', 'cuda.h', []],
    'traced': ['traced.cpp', 'nvtx3/nvToolsExt.h', ['-ldl', toolkit_rpath]],
    'fft': ['fft.cpp', 'cufft.h', ['-lcufft', toolkit_rpath]],
    'blas': ['blas.cpp', 'cublas_v2.h', ['-lcublas', toolkit_rpath]],
  }
  foreach name, recipe : recipes
    if fs.is_file(cuda_root / 'include' / recipe[1])
      programs += custom_target(input: 'programs' / recipe[0], output: name,
        depfile: name + '.d', command: [nvcc_command, '-g', nvcc_files, recipe[2]])
    endif
  endforeach
endif

alias_target('gpu-programs', shim_lib, programs)
alias_target('demo-programs', shim_lib, driver_program, sim_lib)

gpu_runner = files('run.py')
foreach name : run_command(python, '-B', gpu_runner, '--list', check: true).stdout().split()
  test(name, python, args: [gpu_runner, '--build', meson.project_build_root(), name], suite: 'gpu',
       depends: [shim_lib, programs], is_parallel: name != 'nsight-compute', timeout: 300)
endforeach
