# Needs pool_lib and report_lib, and inspect_sources beside it.
tune_sources = trace_reader_sources + files(
  'pass.c', 'present.c', 'replay.c', 'script.c', 'search.c', 'tune.c')
