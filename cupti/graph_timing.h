// Has CUPTI time each graph as a whole, but for a few of its launches, whose nodes it times.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The driver's calls that CUPTI's switches bear on.
enum switched_call {
    SWITCHED_NONE,
    SWITCHED_GRAPH_CALL,
    SWITCHED_KERNEL_LAUNCH,
    SWITCHED_LIMIT
};

// Only before the program can have instantiated a graph: CUPTI crashes in the launch of one that
// was instantiated while graphs were not timed whole.
void graph_timing_start(void);
// Leaves CUPTI's switches alone from now on.
void graph_timing_stop(void);
// These go around each such call. `launched` is the executable graph that it launches, and `made`
// the one that it has instantiated; else 0. The second returns true for a launch that was not
// timed.
void graph_timing_enter(enum switched_call kind, uintptr_t launched);
bool graph_timing_leave(uintptr_t made);
