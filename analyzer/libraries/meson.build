analyzer_sources += files(
  'framework_calls.c', 'knowledge.c', 'libraries.c', 'nvidia_calls.c', 'owners.c', 'thrust_calls.c',
)
