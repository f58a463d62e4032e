// One report on the processes of a job.
#pragma once

#include "analyzer/findings/report.h"

// Findings are merged by cause and site, each with the figures of the process that it costs most.
// Times are those of the slowest process. Processes run side by side, so savings are never added:
// the plan saves only as much as lets every process end sooner.
// `reports` holds at least one struct report, and the result keeps no pointer into it.
struct report *merge_reports(const GPtrArray *reports);
