analyzer_sources += files('report.c')
