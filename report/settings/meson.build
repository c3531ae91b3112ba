settings_sources = files('policy.c', 'settings.c', 'span.c', 'suggest.c', 'table.c', 'values.c')

# For the command alone.
settings_show_sources = files('show.c')
