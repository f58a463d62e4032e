scdoc = find_program('scdoc', native: true)
render = find_program('render.sh')

foreach page : [
  'cctrace.1',
  'cctrace.5',
  'libcctrace.7',
]
  custom_target(
    input: page + '.scd', output: page, command: [render, scdoc, '@INPUT@'], capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[1],
  )
endforeach
