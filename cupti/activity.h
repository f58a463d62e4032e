// Turns CUPTI's activity records into the trace's.
#pragma once

#include "cupti/api.h"
#include "trace/format.h"

void activity_record(const CUpti_Activity *record);
// A launch of a graph as a whole.
void activity_record_graph(struct trace_operation launch);
// Under CCTRACE_CAPTURE=profiler, keeps the work of the calls between a start and its stop.
void activity_capture_from(uint32_t correlation);
void activity_capture_until(uint32_t correlation);
