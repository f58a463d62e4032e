cli_sources = files(
  'verbs.c', 'request.c', 'terminal.c', 'destination.c', 'traces.c', 'installation.c',
  'cures.c', 'glance.c', 'imports.c', 'launch.c', 'remote.c', 'trace_index.c', 'try.c',
  'check.c', 'diff.c', 'doctor.c', 'explain.c', 'finish.c', 'report.c', 'run.c', 'seal.c',
  'start.c', 'stop.c', 'summary.c', 'why.c',
) + cupti_driver_source + cupti_locate_source + observer_permission_source
cli_sources += sampler_task_clock_source
cctrace = executable(
  'cctrace', 'main.c', cli_sources,
  c_args: '-DCCTRACE_LIBDIR="@0@"'.format(get_option('libdir')),
  dependencies: [analyzer_dep, cuda_headers, cc.find_library('dl')],
  install: true,
)

install_data(
  'completion.bash', rename: 'cctrace',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
