analyzer_sources += files(
  'causes.c', 'find.c',
  'support/cached_reads.c', 'support/data_evidence.c', 'support/evidence.c',
  'support/library_calls.c', 'support/needs.c',
  'support/host_shares.c', 'support/partners.c', 'support/pinning.c', 'support/proposal.c',
  'support/remaking.c', 'support/rewrites.c', 'support/selection.c', 'support/tally.c',
  'support/thread_ties.c',
)

# A row of causes.def is all that it takes to build a cause's file.
foreach row : import('fs').read('causes.def').split('\n')
  if row.startswith('CAUSE(')
    analyzer_sources += files(row.split(', ')[1].split(')')[0] + '.c')
  endif
endforeach
