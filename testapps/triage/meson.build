# Only a GPU can run it, and the tests use its recordings, so `ninja triage` alone builds it.
alias_target('triage', custom_target(
  output: 'native', depfile: 'native.d', depends: nvtx,
  command: [nvcc_command, any_gpu, meson.current_source_dir() / 'native.cu', '-lcublas', with_nvtx],
))
