analyzer_sources += files(
  'alike.c', 'analysis.c', 'caveats.c', 'combine.c', 'compare.c', 'describe.c', 'former_names.c',
  'host_functions.c', 'limits.c', 'listing.c', 'merge.c', 'odd_calls.c', 'phases.c', 'picture.c',
  'plan.c', 'price.c', 'report.c', 'summary.c', 'supersede.c', 'suppress.c', 'times.c', 'tops.c',
  'verdict.c', 'why.c',
)

analyzer_sources += custom_target(
  output: 'cuda_errors.h', capture: true, command: [find_program('cuda_errors.sh'), toolkit],
)
