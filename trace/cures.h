// The cures that the library can apply, as the environment and a trace's facts name them.
#pragma once

#include <stdbool.h>

#define CURE_VARIABLE "CCTRACE_CURE"
#define CURE_SEPARATORS ", \t\r\n"
#define CURE_BLOCKING_SYNC "blocking-sync"
#define CURE_KEEP_POOL "keep-pool"
#define CURE_FACT_FAILED "cure-failed" // those that could not be applied

// In any letter case. The list may be NULL.
bool cure_is_listed(const char *list, const char *name);
