// The host reads a pinned download faster than a pageable one, as if from its cache.
#pragma once

#include "analyzer/causes/support/proposal.h"

// For a proposal whose edits so far all pin copies: shortens the host code that was seen to read
// those that are downloads.
void cached_reads_add(const struct scan *scan, struct proposal *proposal);
