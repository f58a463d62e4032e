// What can be told of a trace without analysing it.
#pragma once

#include <stdbool.h>

// A fact's first value, or NULL. Reading stops at the fact `last`, if given. The caller frees it.
char *glance_fact(const char *path, const char *key, const char *last);
// Whether the process surely did no more than start CUDA, as mpirun and torchrun do to count GPUs.
// A rank never counts as such.
bool glance_is_idle(const char *path);
