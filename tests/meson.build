subdir('standin')
subdir('unit')
subdir('benchmarks')
