project('poolshim', 'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'b_ndebug=if-release'],
)

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPOOLSHIM_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wformat=2', '-Wvla'),
  language: 'c',
)

# Only the toolkit's headers are needed: the driver and CUPTI are opened at run time.
nvcc = find_program(get_option('toolkit') / 'bin/nvcc', 'nvcc', '/usr/local/cuda/bin/nvcc',
                    required: false)
cuda_candidates = [get_option('toolkit')]
if get_option('toolkit') == ''
  cuda_candidates = nvcc.found() ? [fs.parent(fs.parent(nvcc.full_path()))] : []
  cuda_candidates += ['/usr/local/cuda', '/opt/cuda', '/usr']
endif
cuda_root = ''
foreach candidate : cuda_candidates
  if cuda_root == '' and fs.is_file(candidate / 'include/cuda.h')
    cuda_root = candidate
  endif
endforeach
if cuda_root == ''
  error('cuda.h is not under ' + ', '.join(cuda_candidates) +
        '. Install the CUDA toolkit, or pass -Dtoolkit=FOLDER.')
endif
cuda_include_args = []
foreach folder : ['include', 'extras/CUPTI/include']
  if cuda_root != '/usr' and fs.is_dir(cuda_root / folder)
    cuda_include_args += ['-isystem', cuda_root / folder]
  endif
endforeach
cuda_headers = declare_dependency(compile_args: cuda_include_args)

root_include = include_directories('.')
glibc = [dependency('threads'), cc.find_library('dl', required: false)]

subdir('pool')
subdir('report')
subdir('shim')
subdir('docs')
subdir('tests')
