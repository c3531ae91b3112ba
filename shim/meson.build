shim_lib = shared_library('poolshim', link_whole: pool_lib, install: true)
