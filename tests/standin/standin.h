// What a program may know about the stand-in for CUDA. It runs no device code: a kernel is a name
// and a duration, and its address takes the place of a __global__ function's.
//
// The environment makes it misbehave:
//   STANDIN_FAIL=NAME       cuInit or the CUPTI function of that name fails
//   STANDIN_HANG=1         a forced flush never returns
//   STANDIN_SLOW=1         each buffer takes half a second to deliver
//   STANDIN_DRIVER_12=1    the driver is too old for CUDA 13
//   STANDIN_TAKEN=1         another profiler holds CUPTI's one subscription
//   STANDIN_DROP_EVERY=N    CUPTI drops every Nth record of GPU work
#pragma once

#include <stdint.h>

struct standin_kernel {
    const char *name;
    uint64_t duration_ns;
};
