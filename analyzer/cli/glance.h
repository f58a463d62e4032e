// What can be told of a trace without analysing it.
#pragma once

#include <stdbool.h>

// A fact's first value, or NULL. Reading stops at the fact `last`, if given. The caller frees it.
char *glance_fact(const char *path, const char *key, const char *last);
// Whether the trace shows the process to be one of several in a job.
bool glance_has_other_ranks(const char *path);
// Whether the process surely did no more than start CUDA, as mpirun and torchrun do to count GPUs.
// One of several ranks never counts as such.
bool glance_is_idle(const char *path);
bool glance_has_fact(const char *path, const char *key);
// Whether a process of this machine has yet to end it.
bool glance_is_growing(const char *path);
