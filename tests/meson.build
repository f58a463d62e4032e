subdir('standin')
subdir('unit')
subdir('benchmarks')
subdir('symbols')
