// Makes one proposal of all that is wrong at one site, and sets start-up work apart.
#pragma once

#include "analyzer/rules/proposal.h"

// Leaves at most one sure and one conditional proposal for a site, besides those that stand alone.
void combine_proposals(const struct model *model, GPtrArray *proposals);

// The time that the program's main loop spans; empty if it has none.
struct interval find_steady_state(const struct model *model);
bool lies_outside(const struct model *model, const struct proposal *proposal, struct interval time);
