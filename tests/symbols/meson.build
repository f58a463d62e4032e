executable('origins', 'origins.c', dependencies: analyzer_dep)
# Sanitizers stay out of it, since the test programs that load it are built without them.
shared_library(
  'cudart', 'cudart.c', '../../trace/file.c', '../../trace/writer.c',
  include_directories: root_include,
  dependencies: cuda_headers,
  override_options: ['b_sanitize=none'],
)
