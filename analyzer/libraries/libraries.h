// Tells the user's frames from those of CUDA and its libraries, and knows those libraries' calls.
#pragma once

#include "analyzer/symbols/symbols.h"

enum library_trait {
    LIBRARY_RETURNS_VALUE = 1 << 0, // the host gets a result from the GPU: reduce, item, dot
    LIBRARY_RESEEDS = 1 << 1,       // a wait in it is state being built, with kernels of its own
    LIBRARY_TRANSFERS = 1 << 2,     // moves the user's own data between host and device
    LIBRARY_OWNS_MEMORY = 1 << 3,   // constructs, resizes or destroys a container, handle or plan
    LIBRARY_IS_WAIT = 1 << 4,       // its whole purpose is to wait: torch.cuda.synchronize
};

// What went wrong inside a library call; each may have a remedy in that library's own words.
enum advice_topic {
    ADVICE_WAIT,
    ADVICE_ALLOCATION,
    ADVICE_PAGEABLE,
    ADVICE_DEFAULT_STREAM,
    ADVICE_MANY_CALLS,
    ADVICE_TOPIC_LIMIT
};

// Where a CUDA call came from. All strings live as long as the `libraries` that made it.
struct origin {
    struct stack stack;
    const struct frame *site; // the user's innermost frame; NULL if there is no stack
    size_t site_depth;        // its index in the stack; its callers follow
    const char *key;          // equal for origins that are one place in the program
    const char *library;      // "Thrust"; NULL if the user called CUDA directly
    const char *library_call; // "thrust::reduce"; may be NULL even so
    unsigned traits;
    bool through_runtime;                   // the call passed through cudart
    const char *advice[ADVICE_TOPIC_LIMIT]; // NULL where the plain CUDA remedy applies
};

// What is known of a call besides its stack, for programs whose symbols do not tell.
struct origin_hints {
    uint16_t call;      // enum call_id
    uint16_t flags;     // enum trace_call_flag
    const char *kernel; // mangled; the one that it launched, else the thread's last; or NULL
};

struct libraries;

struct libraries *libraries_new(struct symbols *symbols);
void libraries_free(struct libraries *libraries);
// Never NULL. The hints of the first call with each stack count.
const struct origin *libraries_origin(struct libraries *libraries, uint32_t stack,
                                      const struct origin_hints *hints);
