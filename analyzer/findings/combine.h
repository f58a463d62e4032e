// Makes one proposal of all that is wrong at one site, and sets start-up work apart.
#pragma once

#include "analyzer/rules/proposal.h"

// Leaves at most one sure and one conditional proposal for a site, besides those that stand alone.
void combine_proposals(const struct model *model, GPtrArray *proposals);
// Makes one proposal of the heaviest and all that have its fix. False if no other has.
bool gather_alike(GPtrArray *proposals);

// What happens once, or outside the main loop, must not crowd that out: it becomes conditional
// if it is large, and is dropped if not.
void demote_start_up(const struct model *model, GPtrArray *proposals);
