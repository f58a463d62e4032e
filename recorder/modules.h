// The modules that recorded stacks pass through. dlopen is not wrapped, since that would break the
// program's RUNPATH lookups; the loader's counters tell of changes.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Grows whenever a recorded module is unloaded, so that its addresses can take a new meaning.
extern _Atomic uint32_t modules_generation;

void modules_check_for_unloads(void);
// Records the modules that hold these addresses, if they have not been.
void modules_record(const uint64_t *addresses, size_t count);
// For a new trace. The new generation also empties each thread's cache of stacks.
void modules_forget(void);
