cupti_library = static_library(
  'cupti-client',
  'activity.c', 'api.c', 'attach.c', 'buffers.c', 'callbacks.c', 'decoders.c', 'driver.c',
  'links.c', 'locate.c',
  dependencies: [recorder_dep, cuda_headers],
  gnu_symbol_visibility: 'hidden',
)
cupti_dep = declare_dependency(link_with: cupti_library, dependencies: [recorder_dep, cuda_headers])
