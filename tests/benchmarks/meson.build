cupti_folders = [toolkit / 'lib64', toolkit / 'lib', toolkit / 'extras/CUPTI/lib64']
cupti_link_args = ['-l:libcupti.so.13']
foreach folder : cupti_folders
  cupti_link_args += '-L' + folder
endforeach

shared_module(
  'activity_only', 'activity_only.c',
  dependencies: cuda_headers,
  link_args: cupti_link_args,
  build_rpath: ':'.join(cupti_folders),
  build_by_default: false,
)
