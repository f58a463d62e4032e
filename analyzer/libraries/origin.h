// Whose code a CUDA call came from, and what is known of that code.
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
    ADVICE_SMALL_COPIES,
    ADVICE_TOPIC_LIMIT
};

#define TOPIC_BIT(topic) (1U << (topic))

// One remedy for faults of several topics at one call, in place of a remedy for each.
struct joint_advice {
    unsigned topics; // all that it fixes; 0 ends a table, whose first row that suffices counts
    const char *text;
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
    // It comes as a binary, unlike Thrust, whose kernels are compiled with the program.
    bool library_is_prebuilt;
    bool library_is_inferred; // from its footprint
    bool on_library_thread;   // no frame is the user's, so `site` is the library's own
    bool call_is_outer_frame; // there, `library_call` is no known one, but whatever runs the thread
    bool through_runtime;     // the call passed through cudart
    bool lacks_caller; // the function that called the library left no frame: `site` called it
    // The installed Python function that the site calls, if `library_call` lies within it; or NULL.
    const char *outer_call;
    // Of a selection by a mask: the library call in which the backward pass selects again; or NULL.
    const char *backward_call;
    const char *advice[ADVICE_TOPIC_LIMIT];  // NULL where the library has no remedy of its own
    const struct joint_advice *joint_advice; // may be NULL
    const char *download_advice; // for a wait or a pageable copy in that direction; may be NULL
};

// The library call, if it is worth naming to the user; else NULL.
static inline const char *origin_telling_call(const struct origin *origin)
{
    return origin->call_is_outer_frame ? NULL : origin->library_call;
}

// Python code, or a framework's own thread, where each operation is dispatched at some length.
static inline bool origin_is_framework(const struct origin *origin)
{
    return origin->site && (frame_runs_python(origin->site) ||
                            (origin->on_library_thread && origin->advice[ADVICE_MANY_CALLS]));
}

// What is known of a call besides its stack, for programs whose symbols do not tell.
struct origin_hints {
    uint16_t call;      // enum call_id
    uint16_t flags;     // enum trace_call_flag
    const char *kernel; // mangled; the one that it launched, else the thread's last; or NULL
    const char *name;   // of the call; may be NULL
};
