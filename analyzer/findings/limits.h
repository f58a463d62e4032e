// Where no fix wins back most of the time, the reason. Each adds to the verdict if it applies.
#pragma once

#include "analyzer/findings/report.h"
#include "analyzer/loops/loops.h"

// All of the GPU's work is over in a moment. Says whether it is.
bool limits_brief_work(struct report *report, const struct model *model, const struct loops *loops);
// The host waits for the GPU after each little piece of work.
void limits_round_trips(struct report *report);
// The host code that the GPU waited for longest is set-up that the next run may skip.
void limits_set_up(struct report *report);
// The kernels themselves take the time. `loss` is what the findings could win of it.
void limits_kernels(struct report *report, int64_t loss);
// The loops are a small part of the run.
void limits_outside_loops(struct report *report);
