// Finds a CUPTI to load. Needs only libc, so that `cctrace doctor` can look in the same places.
#pragma once

#include <stddef.h>

// `choice` is CCTRACE_CUPTI or "", `library_dir` holds libcctrace.so, and `driver_version` is as
// CUDA gives it, or 0. Returns a dlopen handle, or NULL and a sentence that ends with the remedy.
void *cupti_locate(const char *choice, const char *library_dir, int driver_version, char *problem,
                   size_t size);
