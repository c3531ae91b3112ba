settings_sources = files('policy.c')
