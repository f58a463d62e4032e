analyzer_sources += files('report.c')
analyzer_sources += files('summary.c', 'why.c')
