# A stand-in for the CUDA driver, runtime and CUPTI, so that the real libcctrace.so can be tested
# with no GPU. It is never installed, and no published figure comes from it.
standin_system = declare_dependency(
  include_directories: root_include,
  dependencies: [dependency('threads'), cc.find_library('dl')],
)
standin_dep = declare_dependency(dependencies: [standin_system, cuda_headers])
by_soname = '-Wl,--default-symver'

standin_driver = shared_library(
  'cuda', 'driver.c', 'device.c', 'graphs.c', 'queries.c', soversion: '1', dependencies: standin_dep,
  link_args: '-Wl,-Bsymbolic',
)

standin_cupti_sources = files('cupti.c', 'buffers.c')
list_callbacks = find_program('callback_names.sh')
standin_cupti = shared_library(
  'cupti', standin_cupti_sources,
  custom_target(output: 'names.h', capture: true, command: [list_callbacks, toolkit]),
  c_args: '-DCALLBACK_NAMES="names.h"', soversion: '13', dependencies: standin_dep,
  link_with: standin_driver, link_args: [by_soname, '-Wl,-Bsymbolic'],
)
# scripts/test puts the headers of NVIDIA's other releases in the build folder.
cuda_12_folders = ['cuda_cupti', 'cuda_runtime']
foreach release, folders : {'12.1': cuda_12_folders, '12.9': cuda_12_folders, '13.5': ['cu13']}
  wheels = meson.project_build_root() / 'cuda-' + release / 'nvidia'
  if import('fs').is_dir(wheels)
    names = 'names-@0@.h'.format(release)
    c_args = ['-DCALLBACK_NAMES="@0@"'.format(names), '-idirafter', toolkit / 'include']
    foreach folder : folders
      c_args += ['-isystem', wheels / folder / 'include']
    endforeach
    shared_module(
      'cupti-' + release, standin_cupti_sources,
      custom_target(output: names, capture: true, command: [list_callbacks, wheels / folders[0]]),
      c_args: c_args, dependencies: standin_system, link_with: standin_driver,
      link_args: ['-Wl,-soname,libcupti.so.' + release.split('.')[0], by_soname, '-Wl,-Bsymbolic'],
    )
  endif
endforeach

standin_runtime_source = files('runtime.c')
# The ways in which a program can be linked to the runtime, by the suffix of the program's name.
standin_runtimes = {
  # With no debug information, like the real one; else it would pass for the user's own code.
  '-static': static_library(
    'cudart_static', standin_runtime_source, c_args: ['-DSTANDIN_RUNTIME=13', '-g0'],
    dependencies: standin_dep,
  ),
  '': shared_library(
    'cudart', standin_runtime_source, soversion: '13', c_args: '-DSTANDIN_RUNTIME=13',
    dependencies: standin_dep, link_args: by_soname,
  ),
  '-12': shared_library(
    'cudart.so', standin_runtime_source, name_suffix: '12', c_args: '-DSTANDIN_RUNTIME=12',
    dependencies: standin_dep, link_args: by_soname,
  ),
}

foreach suffix, runtime : standin_runtimes
  executable('pipeline' + suffix, 'pipeline.c', dependencies: standin_dep, link_with: runtime)
endforeach

executable(
  'dump', 'dump.c', dependencies: [trace_dep, dependency('glib-2.0'), dependency('jansson')],
)
