analyzer_sources += files(
  'diff.c', 'escape.c', 'formats.c', 'json.c', 'page.c', 'sarif.c', 'summary.c', 'text.c', 'why.c',
  'wording.c',
)
