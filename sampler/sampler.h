// Samples what the threads that make CUDA calls do between them. docs/host.md has the method.
#pragma once

#include "recorder/thread.h"

// With all signals blocked. `late` says that CUDA is running already.
void sampler_start(bool late);
// The sampler rests outside a window, until this call.
void sampler_resume(void);
// On a thread inside a CUDA call.
void sampler_note_call(struct thread *thread);
// Records what is pending, and ends the sampler's thread.
void sampler_finish(void);
