// A fix that removes calls also corrects whatever else is wrong with them.
#pragma once

#include "analyzer/causes/support/proposal.h"

// Where one proposal removes most of another's calls, the other becomes a former name of its
// fault, and is dropped if the first takes its place.
void supersede_proposals(const struct model *model, GPtrArray *proposals);
