# nvcc is slow, so these are built only on request: `ninja testapps`. Meson's own CUDA support
# cannot link cudart statically and misses changed headers, hence custom targets.
nvcc = find_program(toolkit / 'bin/nvcc', required: false, disabler: true)

source_root = meson.project_source_root()
nvcc_command = [
  nvcc, '-O2', '-g', '-I', source_root, '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@',
  '-Xcompiler', '-Wall,-Wextra',
  # Recordings name their sources as testapps/NAME.cu, wherever they were built.
  '-Xcompiler', '-ffile-prefix-map=@0@/='.format(source_root),
  '-Xcompiler', '-ffile-prefix-map=@0@=.'.format(meson.project_build_root()),
  '-Xlinker', '-rpath,' + toolkit / 'lib64',
]
if get_option('werror')
  nvcc_command += ['-Werror', 'all-warnings']
endif

# The oldest PTX that CUDA 13 knows runs on any GPU, and one pass over it serves all machine code.
ptx = 'compute_75'
any_gpu = ['-arch', ptx, '-code', ','.join([ptx] + get_option('gpu_code'))]
driver_only = ['-x', 'c++', '-cudart', 'none', '-lcuda']
shared = ['-cudart', 'shared']
per_thread = ['--default-stream', 'per-thread']

nvtx = custom_target(
  input: 'nvtx.c', output: 'libnvtx.a', depfile: 'nvtx.d',
  command: [nvcc_command, '-Xcompiler', '-fPIC', '-lib', '@INPUT@'],
)
with_nvtx = ['-DNVTX_NO_IMPL', '-L', meson.current_build_dir(), '-lnvtx']

hash_ptx = custom_target(
  output: 'hash_ptx.o', depfile: 'hash_ptx.d',
  command: [nvcc_command, '-arch', ptx, '-code', ptx, '-c', source_root / 'kernels/hash_ptx.cu'],
)

# NAME-VARIANT is another build of NAME.cu.
programs = {
  'copies_beside_kernels_one_stream': [],
  'cublas_dot_to_host': ['-lcublas'],
  'cufft_plan_without_stream': ['-lcufft'],
  'curand_into_pageable': ['-lcurand'],
  'curand_reseed_each_batch': ['-lcurand'],
  'device_vector_element_loop': [],
  'driver_api_blocking_copy': driver_only,
  'event_pipeline_host_wait': [],
  'first_launch_while_busy': [],
  'frames_read_from_pipe': [],
  'gemm_blocking_download': ['-lcublas'],
  'graph_rebuilt_each_step': [],
  'grid_fills_gpu': [],
  'handle_made_each_call': ['-lcublas'],
  'hazard_consumer_without_event': [],
  'hazard_result_read_early': [],
  'heat_solver_sync_each_step': [],
  'host_sort_between_steps': [],
  'image_tiles_from_pageable': [],
  'innocent_convergence_history': [],
  'innocent_dependent_host_work': [],
  'innocent_dependent_steps': [],
  'innocent_mapped_flag': [],
  'innocent_orderings': [],
  'innocent_refilled_staging': [],
  'innocent_startup_then_graph': [],
  'innocent_streams_take_turns': [],
  'innocent_sync_on_busy_gpu': [],
  'innocent_thread_per_stream': [],
  'inputs_from_rand': ['-lcurand'],
  'jobs_ignore_their_streams': [],
  'launch_blocking_left_on': [],
  'malloc_free_each_step': [],
  'many_small_uploads': [],
  'monte_carlo_batches': ['-lcurand'],
  'more_streams_than_queues': [],
  'null_launch_between_streams': [],
  'option_pricer': ['-lcurand'],
  'pageable_pipeline': [],
  'particle_threads_on_stream_zero': [],
  'pinned_staging_each_job': [],
  'plan_made_each_batch': ['-lcufft'],
  'pool_release_threshold': [],
  'priority_stream_device_sync': [],
  'ptx_only_kernel': [hash_ptx],
  'red_black_solver_launches': [],
  'result_read_later': [],
  'runtime_blocking_copy': [],
  'runtime_blocking_copy-shared-per-thread': shared + per_thread,
  'scalar_readback_stack': [],
  'scalar_readback_stack-per-thread': per_thread,
  'scalar_readback_stack-shared': shared,
  'scan_temporary_storage': [],
  'slow_host_callback': [],
  'small_grid_integration': [],
  'snapshot_never_read': [],
  'sort_each_partition': [],
  'stages_joined_on_host': [],
  'state_round_trip': [],
  'stencil_debug_sync': [],
  'stream_query_poll': [],
  'streams_made_each_job': [],
  'streams_share_bandwidth': [],
  'table_uploaded_each_step': [],
  'thread_pool_frees_each_job': [],
  'threads_share_legacy_stream': [],
  'threads_share_legacy_stream-per-thread': per_thread,
  'thrust_temporary_each_step': [],
  'thrust_waits_per_call': [],
  'tiny_kernel_chain': [],
  'two_contexts_sync_each_job': driver_only,
  'two_faults_mask_each_other': [],
  'yield_still_spins': [],
  'hazards/life_cycle': [],
  'hazards/early_cuda': driver_only + ['-shared', '-Xcompiler', '-fPIC'],
}

# None of them has relocatable device code or half precision. CCCL's headers for the latter are a
# tenth of a Thrust application's build.
unused = ['--no-device-link', '-DCCCL_DISABLE_FP16_SUPPORT']

testapps = []
foreach path, arguments : programs
  name = path.split('/')[-1]
  source = meson.current_source_dir() / path.split('-')[0] + '.cu'
  testapps += custom_target(
    output: name, depfile: name + '.d', depends: nvtx,
    command: [nvcc_command, any_gpu, source, arguments, with_nvtx, unused],
  )
endforeach
alias_target('testapps', testapps)

subdir('overhead')
subdir('advice')
subdir('triage')
