# GLib test programs; tests/test_unit.py runs each of their cases.
foreach name : [
  'compare',
  'libraries',
  'merge',
  'model',
  'output',
  'replay',
  'rules',
  'suppress',
  'symbols',
  'trace',
]
  executable(
    'test_' + name, 'test_' + name + '.c',
    dependencies: [analyzer_dep, synthetic_dep, cuda_headers],
  )
endforeach
