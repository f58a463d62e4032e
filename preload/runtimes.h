// Finds the cudart function that a caller would have reached if the wrapper were not there.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

// One process may hold several runtimes of a release, each private to the plugins that link it.
struct binding {
    uintptr_t start, end; // of the callers that it serves
    void *function;
    const struct binding *next;
};

// Adds to a wrapper's bindings. NULL if no runtime has the function.
void *runtimes_bind(const struct binding *_Atomic *bindings, const char *name, const char *version,
                    uintptr_t caller);

static inline void *runtimes_find(const struct binding *_Atomic *bindings, const char *name,
                                  const char *version, uintptr_t caller)
{
    const struct binding *binding = atomic_load_explicit(bindings, memory_order_acquire);
    for (; binding; binding = binding->next)
        if (caller >= binding->start && caller < binding->end)
            return binding->function;
    return runtimes_bind(bindings, name, version, caller);
}
