trace_format_sources = files('format.c')
