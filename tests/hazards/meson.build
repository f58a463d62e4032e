# Programs that are hard on a tracer; tests/test_guest_*.py run them on the stand-in.
add_languages('cpp', native: false)

scenarios = static_library(
  'scenarios', 'main.c', 'calls.c', 'coverage.c', 'data.c', 'files.c', 'filter.c', 'nvtx.c',
  'graphs.c', 'host_code.c', 'observers.c', 'parking.c', 'processes.c', 'server.c', 'stacks.c', 'threads.c',
  dependencies: standin_dep,
)
foreach suffix, runtime : standin_runtimes
  early = shared_library(
    'early' + suffix, 'early.c', dependencies: standin_dep, link_with: runtime,
    link_args: '-Wl,--exclude-libs,ALL',
  )
  needs_early = ['-Wl,--no-as-needed', early.full_path()]
  foreach name, link_args : {'hazards': [], 'early-hazards': needs_early}
    executable(
      name + suffix, dependencies: standin_dep, link_whole: scenarios, link_with: [runtime, early],
      link_args: link_args,
    )
  endforeach
  foreach bytes : ['200', '600']
    shared_module(
      'plugin' + bytes + suffix, 'plugin.c', c_args: '-DFRAME_BYTES=' + bytes,
      dependencies: standin_dep, link_with: runtime,
    )
  endforeach
endforeach

# Python wheels carry private, renamed copies of the runtime, or leave it to their host to load one.
private_runtime = shared_library(
  'cudart-private', standin_runtime_source, c_args: '-DSTANDIN_RUNTIME=13',
  dependencies: standin_dep,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'private_runtime.map',
)
foreach name, runtimes : {'private': [private_runtime], 'unlinked': []}
  shared_module(
    'plugin-' + name, 'plugin.c', c_args: '-DFRAME_BYTES=200', dependencies: standin_dep,
    link_with: runtimes,
  )
endforeach
shared_module(
  'throwing_plugin', 'throwing_plugin.cpp', dependencies: standin_dep,
  link_with: standin_runtimes[''],
)
executable('sandbox', 'sandbox.c', 'filter.c', dependencies: standin_system)
executable('host', 'host.c', dependencies: standin_system, build_rpath: '$ORIGIN')
shared_module(
  'faults', 'faults.c', dependencies: standin_system, override_options: ['b_sanitize=none'],
)
shared_module('unwinding', 'unwinding.c', dependencies: dependency('libunwind'))
shared_module('slow_start', 'slow_start.c', dependencies: standin_system)
