// Where the time went, whether or not anything is wrong.
#pragma once

#include "analyzer/findings/report.h"
#include "analyzer/loops/excerpt.h"
#include "analyzer/replay/schedule.h"

#define CAVEAT(report, ...) \
    g_ptr_array_add((report)->caveats, (void *)report_format(report, __VA_ARGS__))
#define SAY(report, ...) \
    g_ptr_array_add((report)->verdict, (void *)report_format(report, __VA_ARGS__))

static inline bool exceeds(int64_t part, double share, int64_t whole)
{
    return part > 0 && (double)part >= share * (double)whole;
}

// For the model's analysed time: the totals, the parts, the host gaps and the costliest calls.
void overview_times(struct report *report, const struct model *model, struct breakdown *breakdown);
// The same for the top kernels and copies, the delays, and how streams and threads were used.
void overview_tops(struct report *report, const struct model *model, struct breakdown *breakdown);
// Fills in the loops, their breakdown, and start-up.
void overview_loops(struct report *report, const struct model *model, const struct loops *loops);
// `fixed` has an entry for each call of the excerpt's model, or is NULL.
void overview_picture(struct report *report, const struct excerpt *excerpt,
                      const struct scheduled *fixed);
// Fills in the program's identity, the status line and the caveats.
void overview_trace(struct report *report, const struct model *model, const struct scope *scope);
// Fills in the caveats on calls that failed, never returned, lack a record or have no model.
// False if the GPU faulted.
bool overview_calls(struct report *report, const struct model *model);
// What in this time tracing slows by more than cctrace can estimate; else NULL.
const char *tracing_slows(const struct breakdown *time);
// Adds to the verdict that the first finding is a bug, if it is.
void overview_bug(struct report *report);
// Needs all the rest of the report.
void overview_verdict(struct report *report, const struct model *model, const struct loops *loops);
// `samples` holds a struct host_periods for each that fell in the breakdown's PART_HOST_CODE.
void overview_host_functions(struct report *report, const struct model *model,
                             const GArray *samples, struct breakdown *breakdown);
