# A launch leaves the caches cold, so the path of a call is made one piece of code.
guest_inlining = cc.get_id() == 'gcc' ? ['-flto'] : []

# libunwind is loaded at run time; only its header is needed here.
recorder_library = static_library(
  'recorder',
  'call.c', 'clock.c', 'facts.c', 'intern.c', 'message.c', 'modules.c', 'ranges.c', 'session.c',
  'settings.c', 'stack_cache.c', 'stacks.c', 'thread.c', 'unwind.c',
  dependencies: [trace_dep, dependency('libunwind').partial_dependency(compile_args: true)],
  gnu_symbol_visibility: 'hidden',
  c_args: guest_inlining,
)
recorder_dep = declare_dependency(link_with: recorder_library, dependencies: trace_dep)
