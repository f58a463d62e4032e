analyzer_sources += files(
  'binary.c', 'clues.c', 'debug_info.c', 'error.c', 'names.c', 'resolve.c', 'seal_read.c',
  'seal_write.c', 'source.c', 'symbols.c',
)
