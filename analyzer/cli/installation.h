// The other parts that tracing needs, looked for as libcctrace.so will look. Results are the
// caller's to free.
#pragma once

#include <glib.h>

// How to start this cctrace from a shell.
char *installation_command(void);
// The real path of the libcctrace.so that belongs to this cctrace.
char *installation_library(GError **error);
// NULL if the CUDA driver cannot be loaded. Loading does not start it.
void *installation_driver(int *version, GError **error);
// The path of the CUPTI that a program with no copy of its own would get. `library` may be NULL.
char *installation_cupti(const char *library, GError **error);
// The path of the libunwind that the library would load.
char *installation_unwinder(const char *library, GError **error);
// The value of CUDA_INJECTION64_PATH or NVTX_INJECTION64_PATH, if it names another tool.
const char *installation_rival(const char *variable);
