// The fixes that a replay can try, and what each does to a step.
#pragma once

#include "analyzer/replay/program.h"

enum edit {
    EDIT_PIN = 1 << 0,
    EDIT_UNBLOCK = 1 << 1, // drop the wait, unless the program needs it
    EDIT_DEFER = 1 << 2,   // drop it even so
    EDIT_STAY_ON_DEVICE = 1 << 3,
    EDIT_NEIGHBOUR_STREAM = 1 << 4,
    EDIT_OWN_STREAM = 1 << 5,
    EDIT_POOL = 1 << 6,
    EDIT_SEED_ONCE = 1 << 7,
    EDIT_GRAPH = 1 << 8,
    EDIT_MERGE = 1 << 9,
    EDIT_PRELOAD = 1 << 10,
    EDIT_SIDE_STREAM = 1 << 11,
    EDIT_KEEP_POOL = 1 << 12,
    EDIT_MORE_QUEUES = 1 << 13,
    EDIT_ASYNC_LAUNCHES = 1 << 14,
    EDIT_NO_JIT = 1 << 15,
};

enum {
    MOST_HARDWARE_QUEUES = 32
};

// Values for what the trace does not tell. All but AS_TRACED take the tracer's cost out.
enum scenario {
    SCENARIO_LIKELY,
    SCENARIO_BEST,
    SCENARIO_WORST,
    SCENARIO_AS_TRACED,
    SCENARIO_COUNT
};

// A step as one replay runs it.
struct action {
    float cost, tail, work, load, share;
    float latency, dependency_gap;
    enum wait wait;
    enum lane lane;
    uint32_t stream;
    uint32_t queue;  // NONE if it waits in no hardware queue
    uint32_t beside; // a stream whose work it follows, without joining it; else NONE
    bool is_work, loads_kernel, behind_load;
    bool removed;
    bool leaves_barrier; // the thread's next work waits on the GPU instead
};

struct action action_of(const struct program *program, uint32_t index, enum scenario scenario,
                        unsigned edits);

enum rate_source {
    RATE_FROM_TRACE,
    RATE_FROM_LINK,
    RATE_BY_DEFAULT
};

// In bytes per nanosecond. `source` may be NULL.
double pinned_rate(const struct program *program, const struct call *copy, enum scenario scenario,
                   enum rate_source *source);
