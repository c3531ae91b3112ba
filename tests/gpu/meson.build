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
