analyzer_sources += files('units.c')
