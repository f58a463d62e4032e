subdir('unit')
subdir('benchmarks')
