replay_sources = trace_reader_sources + files('replay.c', 'script.c')
tune_sources = replay_sources + files('pass.c', 'present.c', 'search.c', 'tune.c')
