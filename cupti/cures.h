// Changes how the program waits or allocates, only where CCTRACE_CURE asks. Needs no trace.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct CUpti_Subscriber_st;

// Returns whether any cure was asked for. `late` means that CUDA is already running.
bool cures_prepare(bool late);
// Enables the callbacks that the cures need. With NULL, says that they cannot be applied.
void cures_enable(struct CUpti_Subscriber_st *subscriber);
// For the exit callback of every driver call.
void cures_after_call(uint32_t id, const void *callback_data);
// Whether a cure needs this callback of the driver's.
bool cures_need(uint32_t id);
