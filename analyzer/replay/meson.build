analyzer_sources += files(
  'action.c', 'cold_start.c', 'edits.c', 'engine.c', 'folds.c', 'gpu.c', 'prepare.c', 'program.c',
  'replay.c', 'simulator.c', 'steps.c', 'threads.c',
)
