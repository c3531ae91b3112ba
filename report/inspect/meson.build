inspect_sources = settings_show_sources + files(
  'binary.c', 'config.c', 'doctor.c', 'finding.c', 'preloadable.c', 'probes.c')
inspect_dependencies = [dependency('libelf'), cuda_headers, glibc]
