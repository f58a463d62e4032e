cupti_locate_source = files('locate.c') # cctrace doctor looks in the same places
cupti_library = static_library(
  'cupti-client',
  'activity.c', 'api.c', 'attach.c', 'buffers.c', 'callbacks.c', 'cures.c', 'decoders.c',
  'driver.c', 'links.c', cupti_locate_source,
  dependencies: [recorder_dep, cuda_headers],
  gnu_symbol_visibility: 'hidden',
  c_args: guest_inlining,
)
cupti_dep = declare_dependency(link_with: cupti_library, dependencies: [recorder_dep, cuda_headers])
