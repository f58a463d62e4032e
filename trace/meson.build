trace_library = static_library(
  'trace', 'calls.c', 'cures.c', 'file.c', 'reader.c', 'writer.c',
  include_directories: root_include,
  gnu_symbol_visibility: 'hidden',
)
trace_dep = declare_dependency(link_with: trace_library, include_directories: root_include)
