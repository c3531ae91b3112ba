sim_exports = meson.current_source_dir() / 'exports.map'

# -Bsymbolic, like the real driver: its own calls and cuGetProcAddress see no interposer.
sim_lib = shared_library('cuda',
  'capture.c', 'context.c', 'control.c', 'copy.c', 'device.c', 'handles.c', 'heap.c', 'ipc.c',
  'lookup.c', 'memory.c', 'mempool.c', 'module.c', 'opaque.c', 'per_thread.c', 'pointer.c',
  'stream.c', 'work.c',
  soversion: '1',
  c_args: ['-D__CUDA_API_VERSION_INTERNAL', '-Wno-unused-parameter', '-Wno-deprecated-declarations'],
  link_args: ['-Wl,-Bsymbolic', '-Wl,-z,nodelete', '-Wl,--version-script=' + sim_exports],
  link_depends: 'exports.map',
  include_directories: root_include,
  dependencies: [cuda_headers, glibc],
)
sim_dir = meson.current_build_dir()
