analyzer_sources += files(
  'explain.c', 'heap.c', 'join.c', 'load.c', 'meaning.c', 'model.c', 'occupancy.c', 'order.c',
  'parallel.c', 'ranges.c', 'resources.c', 'scope.c', 'sites.c', 'topology.c', 'units.c',
)
