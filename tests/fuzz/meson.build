fuzzers = {
  'names': {},
  'options': {'objects': cctrace.extract_objects(cli_sources)},
  'settings': {'objects': recorder_library.extract_objects('settings.c')},
  'suppressions': {},
  'trace': {'sources': ['records.c'], 'link_args': ['-Wl,--wrap=stat64']},
}
foreach name, extra : fuzzers
  executable(
    'fuzz_' + name, name + '.c', 'file.c', extra.get('sources', []),
    objects: extra.get('objects', []),
    link_args: ['-fsanitize=fuzzer'] + extra.get('link_args', []),
    dependencies: analyzer_dep,
  )
endforeach
