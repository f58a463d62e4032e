analyzer_sources += files(
  'edits.c', 'engine.c', 'gpu.c', 'needs.c', 'patterns.c', 'program.c', 'replay.c', 'simulator.c',
  'threads.c',
)
