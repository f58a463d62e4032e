cupti_locate_source = files('gpus.c', 'locate.c', 'pci.c') # cctrace doctor looks in the same places
cupti_driver_source = files('driver.c')
cupti_harmless_source = files('harmless.c') # an import leaves out the same calls
cupti_library = static_library(
  'cupti-client',
  'activity.c', 'api.c', 'attach.c', 'buffers.c', 'callbacks.c', 'cures.c', 'decoders.c',
  'graph_timing.c', 'peer_copies.c',
  cupti_harmless_source, 'links.c', 'unserved.c', cupti_driver_source, cupti_locate_source,
  dependencies: [sampler_dep, cuda_headers],
  gnu_symbol_visibility: 'hidden',
  c_args: guest_inlining,
)
cupti_dep = declare_dependency(link_with: cupti_library, dependencies: [sampler_dep, cuda_headers])
