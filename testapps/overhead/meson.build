custom_target(
  'overhead_workloads',
  input: 'workloads.cu',
  output: 'overhead_workloads',
  depfile: 'overhead_workloads.d',
  command: [
    nvcc, '-std=c++17', '-O2', '-g', '-arch=all-major',
    '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@',
  ],
  build_by_default: false,
)
