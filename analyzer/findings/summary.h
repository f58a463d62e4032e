// Totals of what a program did: in the whole run, unless a scope was asked for.
// A summary points into its model.
#pragma once

#include "analyzer/model/model.h"

struct time_total {
    uint64_t count;
    int64_t ns, longest_ns;
};

struct call_total {
    struct time_total time;
    const char *name;
    int64_t waited_ns; // for unfinished GPU work
    uint64_t failed;
};

struct kernel_total {
    struct time_total time;
    const char *name;
    uint64_t most_blocks;
    uint32_t threads; // per block, in the launch with the most blocks
};

struct copy_total {
    struct time_total time;
    const char *direction; // "host to device"
    const char *memory;    // on the host's side: "pinned"; NULL where there is none
    uint64_t bytes;
};

struct stream_total {
    struct time_total time; // of its operations; `ns` counts time when several ran only once
    const struct stream *stream;
    const char *kind;            // "non-blocking"
    const struct frame *created; // NULL if unknown
};

struct summary {
    const struct model *model;
    int64_t span_ns; // the scope, else from the first GPU work to the last
    GArray *calls, *kernels, *copies, *streams; // of the totals above, longest first
};

struct summary *summary_new(const struct model *model);
void summary_free(struct summary *summary);

// Whether a view of the whole trace, which keeps start-up unless given a scope, has this interval.
static inline bool summary_covers(const struct model *model, int64_t start, int64_t end)
{
    return !model->explicit_scope || model_in_scope(model, start, MAX(end, start + 1)) > 0;
}
