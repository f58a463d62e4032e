project(
  'cctrace', 'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: [
    'c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib', 'b_pch=false',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCCTRACE_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)
root_include = include_directories('.')

toolkit = get_option('toolkit')
cuda_headers = declare_dependency(
  compile_args: [
    '-isystem', toolkit / 'include', '-isystem', toolkit / 'extras/CUPTI/include',
  ],
)

subdir('trace')
subdir('python')
subdir('recorder')
subdir('observer')
subdir('sampler')
subdir('cupti')
subdir('preload')
subdir('analyzer')
subdir('man')
install_data('docs/report.schema.json')
install_data('packaging/NOTICE', install_dir: get_option('datadir') / 'doc/cctrace')
if get_option('tests')
  subdir('testapps')
  subdir('tests')
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
