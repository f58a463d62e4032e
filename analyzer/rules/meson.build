analyzer_sources += files('causes.c')
