// Starts and stops CUPTI. It is never finalized or unloaded: both have crashed programs.
#pragma once

#include <stdbool.h>

// Only the first call acts. `late` means that CUDA is already running.
void cupti_attach(bool late);
bool cupti_was_attempted(void);
// These start and end CUPTI's recording for a window, from one thread with all signals blocked. The
// second waits for the work that was recorded; false means that CUPTI hangs.
void cupti_resume(void);
bool cupti_suspend(void);
// Collects what CUPTI still holds, once, before the driver shuts down. Not for a forked child.
void cupti_finish(void);
