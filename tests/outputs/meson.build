executable('write_trace', 'write_trace.c', dependencies: [trace_dep, dependency('glib-2.0')])
