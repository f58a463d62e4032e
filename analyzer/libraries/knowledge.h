// The tables that say whose code a frame is, and what a library's calls do.
// Patterns are regular expressions that match a whole name, without its template arguments.
#pragma once

#include "analyzer/libraries/libraries.h"
#include "trace/calls.h"

enum owner_id {
    OWNER_USER,
    OWNER_DRIVER, // and the tracer
    OWNER_RUNTIME,
    OWNER_STUB,
    OWNER_SYSTEM,
    OWNER_INTERPRETER,
    OWNER_FIRST_LIBRARY,
    OWNER_THRUST = OWNER_FIRST_LIBRARY,
    OWNER_CUB,
    OWNER_CURAND,
    OWNER_CUBLAS,
    OWNER_CUFFT,
    OWNER_CUSOLVER,
    OWNER_CUSPARSE,
    OWNER_CUDNN,
    OWNER_NCCL,
    OWNER_OTHER_NVIDIA,
    OWNER_PYTORCH,
    OWNER_CUPY,
    OWNER_JAX,
    OWNER_LIMIT
};

struct owner {
    const char *name;
    const char *modules;    // whole paths
    const char *namespaces; // functions that are the owner's wherever they were compiled
    const char *entries;    // its C functions when linked statically; users' own may be named alike
    const char *headers;    // vendor sources, for inlined frames that lack a namespace
    const char *kernels;    // mangled
    const char *advice[ADVICE_TOPIC_LIMIT];
};

// A group of one library's calls. The first row that matches a frame describes it.
struct library_call {
    enum owner_id owner;
    const char *functions;
    const char *name; // as the user knows it, with \1 for a group; NULL for the function's own
    unsigned traits;
    const char *advice[ADVICE_TOPIC_LIMIT]; // in place of the owner's
    enum call_role role; // if set, the row holds only for such CUDA calls, and needs no symbol
    const char *kernels; // what it launches, mangled, for programs without symbols
};

extern const struct owner owners[OWNER_LIMIT];
extern const struct library_call library_calls[];
extern const size_t library_call_count;
