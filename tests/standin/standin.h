// What a program may know about the stand-in for CUDA. It runs no device code: a kernel is a name
// and a duration, and its address takes the place of a __global__ function's.
//
// The environment makes it misbehave:
//   STANDIN_FAIL=NAME       cuInit or the CUPTI function of that name fails
//   STANDIN_HANG=1         a forced flush never returns
//   STANDIN_SLOW=1         each buffer takes half a second to deliver
//   STANDIN_KEEPS_UP=1      launches pause while many buffers await delivery
//   STANDIN_LOOKS_BACK=1    CUPTI needs its first buffer after returning it, as 12.8 does
//   STANDIN_DRIVER_12=1    the driver is too old for CUDA 13
//   STANDIN_VOLTA=1        the driver calls its GPU an sm_70
//   STANDIN_TAKEN=1         another profiler holds CUPTI's one subscription
//   STANDIN_GREEN=1         each context has a green one, if this CUPTI has records for those
//   STANDIN_DROP_EVERY=N    CUPTI drops every Nth record of GPU work
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct standin_kernel {
    const char *name;
    uint64_t duration_ns;
    uint16_t parameter_sizes[8]; // a 0 ends them; each is aligned to its size, or to 8 if larger
    bool is_function;            // its handle is a CUfunction, and not a CUkernel
};

// A graph is an array of these, and its address is its handle. A CUgraphNodeType of -1 ends it.
struct standin_node {
    int type;
    const void *parameters;     // the structure that the driver's query for that type fills in
    uint32_t id;                // the driver's own, in the first node: of the executable graph
    bool may_be_whole, is_slow; // likewise
};

// In libcupti: how many kinds of records are on; and those with the callbacks of calls.
long standin_count_kinds(void);
long standin_count_enabled(void);
// Also there: 1 while the records of copies between GPUs are on.
long standin_times_peer_copies(void);
