// The modules that recorded stacks pass through. dlopen is not wrapped, since that would break the
// program's RUNPATH lookups; the loader's counters tell of changes.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Grows whenever a recorded module is unloaded, so that its addresses can take a new meaning.
extern _Atomic uint32_t modules_generation;

void modules_check_for_unloads(void);
// Records the modules that hold these addresses, if they have not been.
void modules_record(const uint64_t *addresses, size_t count);

struct module_place {
    uintptr_t start, end;
    char name[PATH_MAX]; // as dlopen knows it
};

// These look among all loaded modules, recorded or not.
bool modules_find_holder(uintptr_t address, struct module_place *place);
bool modules_find_nth(size_t index, struct module_place *place);
