// Where the time went, whether or not anything is wrong.
#pragma once

#include "analyzer/findings/report.h"
#include "analyzer/model/model.h"
#include "analyzer/replay/schedule.h"

// Fills in the totals, parts, delays, top kernels and host gaps.
void overview_times(struct report *report, const struct model *model);
// `fixed` may be NULL.
void overview_picture(struct report *report, const struct model *model,
                      const struct scheduled *fixed);
// Fills in the program's identity, the status line and the caveats.
void overview_trace(struct report *report, const struct model *model, const struct scope *scope);
// Needs all the rest of the report.
void overview_verdict(struct report *report, const struct model *model);

// The time of the part with this key, or 0.
int64_t overview_part(const struct report *report, const char *key);
