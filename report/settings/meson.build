settings_sources = files('policy.c', 'settings.c', 'span.c', 'suggest.c', 'table.c', 'values.c')
