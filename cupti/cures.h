// Changes how the program waits or allocates, only where CCTRACE_CURE asks. Needs no trace.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CURE_VARIABLE "CCTRACE_CURE"
#define CURE_SEPARATORS ", \t\r\n"
#define CURE_BLOCKING_SYNC "blocking-sync"
#define CURE_KEEP_POOL "keep-pool"
#define CURE_FACT_FAILED "cure-failed" // in the trace: the name of one that could not be applied

struct CUpti_Subscriber_st;

// Returns whether any cure was asked for. `late` means that CUDA is already running.
bool cures_prepare(bool late);
// Enables the callbacks that the cures need. With NULL, says that they cannot be applied.
void cures_enable(struct CUpti_Subscriber_st *subscriber);
// For the exit callback of every driver call.
void cures_after_call(uint32_t id, const void *callback_data);
