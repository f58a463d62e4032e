analyzer_sources += files('escape.c')
