// Turns proposals and places in the program into the report's own terms.
#pragma once

#include "analyzer/findings/report.h"
#include "analyzer/rules/proposal.h"

// `frame` may be NULL.
struct place describe_place(struct report *report, const struct frame *frame);
// Appends a finding that has all but its price.
struct finding *describe_proposal(struct report *report, const struct model *model,
                                  const struct proposal *proposal, enum severity severity);
