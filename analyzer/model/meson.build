analyzer_sources += files(
  'backlog.c', 'building.c', 'explain.c', 'graphs.c',
  'host_samples.c', 'host_time.c', 'join.c', 'labels.c', 'landmarks.c',
  'load.c', 'losses.c', 'meaning.c', 'model.c', 'namesakes.c', 'observations.c', 'occupancy.c',
  'order.c', 'ranges.c', 'resources.c', 'scope.c', 'select.c', 'sites.c', 'topology.c',
)
