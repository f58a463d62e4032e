version_script = meson.current_source_dir() / 'exports.map'
libcctrace = shared_library(
  'cctrace', 'lifecycle.c', 'nvtx.c', 'nvtx_payloads.c', 'report.c', 'runtimes.c',
  'window.c', 'wrappers.c',
  dependencies: cupti_dep,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete', '-Wl,-z,now']
    + guest_inlining,
  link_depends: version_script,
  install: true,
)
