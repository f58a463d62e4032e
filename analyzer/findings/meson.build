analyzer_sources += files()
