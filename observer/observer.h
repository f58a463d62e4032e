// Observes what a program does with its data, on a sample of its calls. docs/data.md has the
// method.
#pragma once

#include "observer/arguments.h"
#include "recorder/thread.h"

// With all signals blocked. `late` says that CUDA is running already.
void observer_start(void *(*driver_symbol)(const char *name), bool late);
// Before a window's first call.
void observer_resume(void);
// These go around each call of the driver's that is the call in progress, once its arguments are in
// the draft. `direction` is that of a copy whose name tells it; `launch` is NULL for other calls.
void observer_before(struct thread *thread);
void observer_after(struct thread *thread, enum trace_direction direction, bool is_linear,
                    const struct launch *launch);
// Records what the calling thread's watchpoints have seen, and ends them.
void observer_finish_thread(void);
