analyzer_deps = [
  # A damaged trace may hold any times. Their sums may then be wrong, but must not be undefined.
  declare_dependency(compile_args: '-fwrapv'),
  trace_dep,
  dependency('glib-2.0', include_type: 'system'),
  dependency('jansson'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('sqlite3'),
  dependency('zlib'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

# Each stage adds its files, and may use only the stages before it.
analyzer_sources = []
subdir('base')
subdir('symbols')
subdir('nsys')
subdir('libraries')
subdir('model')
subdir('loops')
subdir('memory')
subdir('replay')
subdir('causes')
subdir('findings')
subdir('output')

analyzer_library = static_library(
  'analyzer', analyzer_sources, dependencies: analyzer_deps, c_pch: 'base/precompiled.h',
)
analyzer_dep = declare_dependency(link_with: analyzer_library, dependencies: analyzer_deps)

subdir('cli')
