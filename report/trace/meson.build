trace_format_sources = files()
