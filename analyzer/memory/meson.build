analyzer_sources += files(
  'accesses.c', 'buffer_names.c', 'data.c', 'dependencies.c', 'host_buffers.c', 'host_uses.c',
  'lifetimes.c', 'memory.c', 'objects.c', 'races.c', 'reach.c', 'relations.c', 'repeats.c',
  'sharing.c', 'touches.c', 'traffic.c',
)
