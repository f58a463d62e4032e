analyzer_sources += files('calls.c', 'libraries.c', 'owners.c')
