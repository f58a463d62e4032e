// The call in progress. A wrapper, a runtime callback and driver callbacks may each see one call
// by the application; the outermost opens its record, and any of them may fill in arguments.
// Hooks keep errno themselves.
#pragma once

#include "recorder/thread.h"
#include "trace/calls.h"

// NULL if this hook is to do nothing, and must not call call_leave.
struct thread *call_enter(enum call_layer layer, enum call_id id);
// The record to fill in, or NULL if `id` is only a side effect of the call in progress.
struct trace_call *call_draft(struct thread *thread, enum call_id id);
// Puts the draft in the file, where it shows a hung program's last call.
void call_publish(struct thread *thread);
// The thread, if this layer has entered a call; CUPTI may attach between an entry and its exit.
struct thread *call_entered(enum call_layer layer);
void call_leave(struct thread *thread, enum call_layer layer, int result);
// Marks the legacy and the per-thread default stream. `per_thread` is the meaning of handle 0.
void call_set_stream_kind(struct trace_call *draft, const void *handle, bool per_thread);
