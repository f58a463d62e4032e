analyzer_sources += files('escape.c', 'formats.c', 'json.c', 'page.c', 'text.c', 'wording.c')
