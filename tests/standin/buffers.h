// The stand-in CUPTI's activity buffers: one for each thread, lent by the client.
#pragma once

#include "tests/standin/link.h"

// Its times are CLOCK_MONOTONIC here, and the client's when it is delivered.
void buffers_add(const void *record, uint64_t finish_ns);
void buffers_count_drop(void);

// Each release of CUPTI emits its own newest layout.
#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif
#if CUPTI_API_VERSION >= 27
typedef CUpti_ActivityGraphTrace2 graph_record;
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivityContext3 context_record;
typedef CUpti_ActivityDevice5 device_record;
typedef CUpti_ActivityOverhead3 overhead_record;
#else
typedef CUpti_ActivityGraphTrace graph_record;
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityContext context_record;
typedef CUpti_ActivityDevice4 device_record;
typedef CUpti_ActivityOverhead overhead_record;
#endif
