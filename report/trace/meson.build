trace_format_sources = files('format.c')

# For the command alone.
trace_reader_sources = files('cells.c', 'lines.c', 'reader.c')
