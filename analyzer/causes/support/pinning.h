// Tells a copy that is slow from one that waits.
#pragma once

#include "analyzer/causes/support/tally.h"

// How long the copies took the host or the link, with the driver's staging and without any wait for
// earlier work.
int64_t copying_time(const struct scan *scan, const struct tally *copies);
// Whether these are synchronous copies of pageable memory that lose most of their time to its
// staging, in a program with no other stream to keep busy. Pinning alone then gains nearly all,
// and unlike an Async copy it cannot change the results.
bool needs_only_pinning(const struct scan *scan, const struct tally *copies);
