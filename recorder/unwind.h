// libunwind, loaded privately: linked plainly, its _Unwind_* exports would take over the program's
// C++ exceptions.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder/stack_cache.h"

// Returns NULL, or why there will be no stacks.
const char *unwind_load(void);
// Fills in the return addresses of the frames above `base`, a frame address on this stack, and
// returns how many. With `proof`, also finds what must hold for the same walk to happen again,
// which is much slower; the proof is left empty if that cannot be told.
size_t unwind_stack(const void *base, uint64_t *addresses, struct stack_proof *proof);
// Call when code that earlier stacks passed through has been unloaded.
void unwind_forget_code(void);
