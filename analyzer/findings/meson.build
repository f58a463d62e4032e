analyzer_sources += files('report.c')
analyzer_sources += files('summary.c', 'why.c')
analyzer_sources += files('compare.c', 'merge.c', 'suppress.c')
