// Prices proposals by replay, and finds the best order of fixing. Savings are never added: each
// figure is the replay of the very edits that it speaks of.
#pragma once

#include "analyzer/findings/report.h"
#include "analyzer/rules/proposal.h"

struct priced {
    const struct proposal *proposal;
    struct saving saving;
    int step;     // in the plan; -1 if the steps before make it needless
    bool follows; // it gains `saving` only once the earlier steps are done
    bool shared;  // `saving` is that of its whole step
};

struct plan {
    struct replay *replay;
    int64_t threshold; // the least saving worth a finding
    GArray *given;     // the edits that it starts from
    GArray *edits;     // those, and the edits of all steps so far
    GArray *steps;     // of struct saving, each with the steps before it
    GArray *priced;    // of struct priced, in the order of the steps
    GArray *minor_edits;
    unsigned minor, unpriced; // proposals that are worth too little, or that there was no time for
};

// The new plan starts from `earlier`'s edits, which may be NULL, and counts only what it adds.
void plan_init(struct plan *plan, struct replay *replay, int64_t threshold,
               const struct plan *earlier);
void plan_clear(struct plan *plan);
// Adds steps for those of the proposals that are worth it.
void plan_extend(struct plan *plan, const GPtrArray *proposals);
// What the minor proposals together would add to the plan.
int64_t plan_minor_saving(struct plan *plan);
