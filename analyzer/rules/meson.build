analyzer_sources += files(
  'causes.c', 'evidence.c', 'proposal.c', 'rules.c',
  'allocation_churn.c', 'blocking_copy.c', 'blocking_sync.c', 'default_stream.c', 'gpu_full.c',
  'host_function.c', 'implicit_sync.c', 'jit_compile.c', 'launch_blocking.c', 'launch_bound.c',
  'lazy_loading.c', 'pageable_copy.c', 'queue_aliasing.c', 'small_copies.c', 'spin_wait.c',
)
