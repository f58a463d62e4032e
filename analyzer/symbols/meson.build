analyzer_sources += files('error.c')
