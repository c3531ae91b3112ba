shim_sources = files(
  'api/control.c',
  'api/memory.c',
  'cache/allocate.c',
  'cache/block.c',
  'cache/book.c',
  'cache/capture.c',
  'cache/context.c',
  'cache/evict.c',
  'cache/flush.c',
  'cache/host_memory.c',
  'cache/mempool.c',
  'cache/miss.c',
  'cache/ordered.c',
  'cache/pointer.c',
  'cache/release.c',
  'cache/request.c',
  'cache/reserve.c',
  'cache/shadow.c',
  'cache/stream.c',
  'cache/teardown.c',
  'cache/tracked.c',
  'cache/wait.c',
  'housekeeper.c',
  'intercept/dlsym_entry.S',
  'intercept/driver.c',
  'intercept/free_memory.c',
  'intercept/loader.c',
  'intercept/lookup.c',
  'intercept/memory_hooks.c',
  'intercept/pointer_hooks.c',
  'intercept/primary_hooks.c',
  'intercept/retry_hooks.c',
  'intercept/virtual_hooks.c',
  'lock.c',
  'mappings.c',
  'profile/cupti.c',
  'profile/ledger.c',
  'profile/modules.c',
  'profile/nvtx.c',
  'profile/reporting.c',
  'profile/sites.c',
  'profile/stack_trie.c',
  'profile/tags.c',
  'profile/timeline.c',
  'profile/trace_writer.c',
  'profile/unwind.c',
  'runtime.c',
  'sharing/bridge_client.c',
  'sharing/bridge_server.c',
  'sharing/export_hooks.c',
  'sharing/import_hooks.c',
  'sharing/signs.c',
)

# Headers only: the library itself is opened at run time.
unwind_headers = dependency('libunwind').partial_dependency(compile_args: true, includes: true)

# A hit crosses several small files, so it is optimised as a whole where the toolchain can.
whole_program = []
if get_option('optimization') not in ['0', 'g'] and get_option('b_sanitize') == 'none'
  if cc.links('int main(void) { return 0; }', args: '-flto', name: 'link-time optimisation')
    whole_program = cc.first_supported_argument('-flto=auto', '-flto')
  endif
endif

# Counters that are written singly and then read in pairs stall the processor.
tuning = whole_program + cc.get_supported_arguments('-fno-plt', '-fno-tree-slp-vectorize')

exports = meson.current_source_dir() / 'exports.map'
shim_lib = shared_library('poolshim', shim_sources, pool_sources,
  include_directories: root_include,
  dependencies: [glibc, cuda_headers, unwind_headers],
  link_with: report_lib,
  c_args: tuning,
  # Binding now keeps the loader out of the state lock; the threads forbid unloading.
  link_args: tuning + ['-Wl,--version-script=' + exports, '-Wl,-z,now', '-Wl,-z,nodelete'],
  link_depends: exports,
  gnu_symbol_visibility: 'hidden',
  install: true,
)

install_headers('poolshim.h')
import('pkgconfig').generate(
  name: 'poolshim',
  description: 'Optional API of the preloaded CUDA allocation cache; needs no link flag',
  subdirs: '.',
  variables: ['preload=${prefix}/' + get_option('libdir') / 'libpoolshim.so'],
)
