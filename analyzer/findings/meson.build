analyzer_sources += files('report.c')
analyzer_sources += files('summary.c', 'why.c')
analyzer_sources += files('compare.c', 'merge.c', 'suppress.c')
analyzer_sources += files(
  'analysis.c', 'caveats.c', 'combine.c', 'describe.c', 'picture.c', 'plan.c', 'times.c', 'verdict.c',
)
