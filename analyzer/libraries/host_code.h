// What is known of the code that a host sample is in.
#pragma once

#include "analyzer/libraries/origin.h"

// Work on the host that is common enough to have advice of its own.
struct known_host_work {
    const char *name;              // "random numbers"
    const char *functions, *paths; // patterns, of which a frame must match one; each may be NULL
    const char *fix;               // NULL if it is only worth naming
    const char *assumes;
    const char *in_next_run; // of set-up: why it may then be gone; may be NULL
    bool is_around;          // it calls the user's code, and all that it calls counts as one
    bool is_set_up;          // it belongs to a library, and happens once
    bool is_safe;            // its fix keeps the results, unless the work makes CUDA calls
};

// NULL for most. `waits_for_file` says that the thread was blocked on one.
const struct known_host_work *host_code_recognise(const struct origin *origin, bool waits_for_file);
// Whether it is in the driver, the runtime or the tracer, on the way to a call or from one.
bool host_code_is_cuda(const struct origin *origin);
