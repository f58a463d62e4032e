// Each thread's share of the recorder. A log outlives its thread and is handed to a later one.
#pragma once

#include "recorder/session.h"
#include "recorder/stack_cache.h"
#include "recorder/walker.h"
#include "trace/writer.h"

enum call_layer {
    LAYER_WRAPPER,
    LAYER_RUNTIME,
    LAYER_DRIVER,
    LAYER_LIMIT
};
enum {
    STREAM_MEMOS = 32
};

struct stream_memo {
    const void *handle, *context;
    uint32_t id, generation;
};

struct thread {
    // Handed on. The call in progress points into `calls`, so all that can be written during a
    // call goes to `others`.
    struct thread *next;
    atomic_bool taken;
    struct trace_writer calls, others;
    struct observing *observing;  // NULL until the observer needs it
    struct python_thread *python; // likewise, for Python's frames
    void (*on_release)(struct thread *thread);
    struct sampled *_Atomic sampled; // NULL unless the thread has a place with the sampler
    void (*on_leaving_sampler)(struct thread *thread);
    _Atomic uint64_t call_start_ns; // of the call in progress, or 0; for the sampler
    struct walker walker;

    // Zeroed for each new owner.
    struct trace_thread identity;
    bool met_sampler;
    bool is_mute; // it has a table of descriptors of its own, without the standard error
    bool busy;    // inside the tracer, whose own CUDA calls are not the program's

    // And for each new trace, as far as `streams`.
    bool announced; // in the current chunk of `calls`
    uint8_t depth[LAYER_LIMIT];
    bool in_call, recorded;
    bool has_met_python; // `python` is ready for this owner
    enum call_layer outermost;
    struct trace_call draft;
    struct trace_call *record;    // of the call in progress
    struct trace_call *open_poll; // the last record, if it is a query that found work unfinished
    uint64_t stall_end_ns;
    uint64_t returned_ns; // when the call ended, if the tracer has held the thread since; else 0
    uint64_t *end_wanted; // where else the call's end is to be written, if anywhere
    uint64_t last_interval_ns; // the length of the gap or call that ended at the last event
    uint64_t last_event_ns, sampled_at_ns, sampled_cpu_ns;
    struct stream_memo streams[STREAM_MEMOS];
    struct stack_cache stack_cache;
};

extern _Thread_local struct thread *thread_self __attribute__((tls_model("initial-exec")));

void thread_prepare(void);
void thread_reset_in_child(void);
struct thread *thread_acquire(void);
// Unmaps a closed trace from the threads' logs.
void thread_detach_logs(struct trace_file *file);

static inline bool thread_is_in_trace(const struct thread *thread)
{
    return thread && thread->calls.file == session.file;
}

// NULL only when memory has run out.
static inline struct thread *thread_current(void)
{
    return thread_is_in_trace(thread_self) ? thread_self : thread_acquire();
}

// Space in the thread's own sequence of records, to commit to `calls`; NULL if there is none.
void *thread_reserve(struct thread *thread, size_t size);
void thread_record_interval(struct thread *thread, enum trace_kind kind, uint64_t start_ns,
                            uint64_t end_ns);
// Ends the gap or call that began at the thread's last event, and notes if it slept in it.
void thread_mark_time(struct thread *thread, uint64_t now);
// Writes a record that belongs to no thread. `text` may be NULL.
void thread_record(enum trace_kind kind, const void *record, size_t size, const char *text);
