analyzer_sources += files(
  'calls.c', 'database.c', 'facts.c', 'file.c', 'gpu.c', 'import.c', 'polls.c', 'presume.c',
  'process.c', 'ranges.c', 'sleeps.c', 'stacks.c',
) + cupti_harmless_source
