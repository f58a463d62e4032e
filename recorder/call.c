#include "recorder/call.h"

#include <string.h>

#include "recorder/clock.h"
#include "recorder/ranges.h"
#include "recorder/stacks.h"
#include "recorder/startup.h"

// Queries further apart than this have host work between them, and keep their own records.
enum {
    POLL_GAP_NS = 20000
};

static const uint16_t layer_flags[LAYER_LIMIT] = {
    [LAYER_WRAPPER] = TRACE_CALL_SAW_WRAPPER,
    [LAYER_RUNTIME] = TRACE_CALL_SAW_RUNTIME,
    [LAYER_DRIVER] = TRACE_CALL_SAW_DRIVER,
};

static size_t record_size(enum call_role role)
{
    bool is_short = role == ROLE_LAUNCH || role == ROLE_STREAM_SYNC || role == ROLE_DEVICE_SYNC;
    return is_short ? TRACE_CALL_SHORT_SIZE : sizeof(struct trace_call);
}

// A polling loop becomes one record, which ends with the query that succeeds.
static void fold_poll(struct thread *thread)
{
    struct trace_call *poll = thread->open_poll, *draft = &thread->draft;
    if (!poll || poll->stack != draft->stack || poll->call != draft->call ||
        draft->start_ns - poll->end_ns > POLL_GAP_NS)
        return;
    draft->start_ns = poll->start_ns;
    draft->amount = poll->amount + 1;
    thread->record = poll;
}

static void begin(struct thread *thread, enum call_layer layer, enum call_id id)
{
    const struct call_type *type = &call_types[id];
    thread->in_call = true;
    thread->outermost = layer;
    thread->record = NULL;
    thread->stall_end_ns = 0;
    if (session.follows_profiler && type->role == ROLE_PROFILER_START) {
        session.paused = false;
        ranges_record_held();
    }
    thread->recorded = !session.paused || (type->traits & TRAIT_SETUP);
    thread->draft = (struct trace_call){.call = id, .amount = role_is_query(type->role)};
    if (!thread->recorded)
        return;
    uint64_t now = thread->draft.start_ns = clock_now();
    atomic_store_explicit(&thread->call_start_ns, now, memory_order_relaxed);
    thread_mark_time(thread, now);
    thread->draft.stack = stacks_capture(thread, now);
    fold_poll(thread);
}

// A runtime call with no row may be no more than a driver call that has one, and then gives way to
// it.
static bool gives_way(const struct thread *thread, enum call_layer layer, enum call_id id)
{
    return thread->draft.call == CALL_other && id != CALL_other && layer > thread->outermost;
}

static void take_over(struct thread *thread, enum call_layer layer, enum call_id id)
{
    thread->outermost = layer;
    thread->draft.call = id;
    thread->draft.detail = 0;
    thread->draft.amount = role_is_query(call_types[id].role);
}

struct thread *call_enter(enum call_layer layer, enum call_id id)
{
    if (!session_is_recording() && !startup_open_session())
        return NULL;
    struct thread *thread = thread_current();
    if (!thread || thread->busy)
        return NULL;
    thread->depth[layer]++;
    thread->returned_ns = 0; // the call goes on
    if (thread->in_call && thread->recorded && gives_way(thread, layer, id)) {
        take_over(thread, layer, id);
    } else if (!thread->in_call || gives_way(thread, layer, id)) {
        thread->busy = true;
        begin(thread, layer, id);
        thread->busy = false;
    }
    thread->draft.flags |= layer_flags[layer];
    return thread;
}

struct trace_call *call_draft(struct thread *thread, enum call_id id)
{
    return call_types[id].role == call_types[thread->draft.call].role ? &thread->draft : NULL;
}

void call_publish(struct thread *thread)
{
    if (!thread->recorded)
        return;
    const size_t head = sizeof(struct trace_record);
    bool is_new = !thread->record;
    size_t size =
        is_new ? record_size(call_types[thread->draft.call].role) : thread->record->head.size;
    if (is_new) {
        bool stalls = !trace_writer_has_room(&thread->calls, size);
        // If recording has closed since the call began, its stack may not have been stored.
        thread->record = session_is_recording() ? thread_reserve(thread, size) : NULL;
        thread->recorded = thread->record;
        if (!thread->record)
            return;
        if (stalls)
            thread->stall_end_ns = clock_now();
    }
    memcpy((char *)thread->record + head, (char *)&thread->draft + head,
           TRACE_CALL_SHORT_SIZE - head);
    if (size > TRACE_CALL_SHORT_SIZE)
        memcpy(&thread->record->object, &thread->draft.object,
               sizeof thread->draft - TRACE_CALL_SHORT_SIZE);
    if (is_new)
        trace_writer_commit(&thread->calls, TRACE_CALL, size);
    else
        trace_writer_update(&thread->calls, &thread->record->head);
}

struct thread *call_entered(enum call_layer layer)
{
    struct thread *thread = thread_self;
    return thread_is_in_trace(thread) && !thread->busy && thread->depth[layer] ? thread : NULL;
}

static void finish(struct thread *thread, int result)
{
    struct trace_call *draft = &thread->draft;
    enum call_role role = call_types[draft->call].role;
    draft->result = (uint16_t)result;
    draft->end_ns = thread->returned_ns ? thread->returned_ns : clock_now();
    if (thread->end_wanted)
        *thread->end_wanted = draft->end_ns;
    call_publish(thread);
    thread->open_poll = role_is_query(role) && result == TRACE_NOT_READY ? thread->record : NULL;
    // A later poll's stall is not at the start of the folded record.
    if (thread->stall_end_ns && !(role_is_query(role) && draft->amount > 1))
        thread_record_interval(thread, TRACE_STALL, draft->start_ns, thread->stall_end_ns);
    thread_mark_time(thread, draft->end_ns);
    if (thread->returned_ns)
        thread_record_interval(thread, TRACE_STALL, draft->end_ns, clock_now());
    if (session.follows_profiler && role == ROLE_PROFILER_STOP)
        session.paused = true;
}

void call_leave(struct thread *thread, enum call_layer layer, int result)
{
    if (--thread->depth[layer] || layer != thread->outermost)
        return;
    if (thread->recorded && session_is_recording())
        finish(thread, result);
    thread->in_call = false;
    atomic_store_explicit(&thread->call_start_ns, 0, memory_order_relaxed);
    thread->returned_ns = 0;
    thread->end_wanted = NULL;
    memset(thread->depth, 0, sizeof thread->depth);
}

void call_set_stream_kind(struct trace_call *draft, const void *handle, bool per_thread)
{
    enum {
        LEGACY_HANDLE = 1,
        PER_THREAD_HANDLE = 2
    };
    uintptr_t value = handle ? (uintptr_t)handle : per_thread ? PER_THREAD_HANDLE : LEGACY_HANDLE;
    draft->flags &= ~(TRACE_CALL_LEGACY_STREAM | TRACE_CALL_PER_THREAD_STREAM);
    if (value == LEGACY_HANDLE)
        draft->flags |= TRACE_CALL_LEGACY_STREAM;
    if (value == PER_THREAD_HANDLE)
        draft->flags |= TRACE_CALL_PER_THREAD_STREAM;
}
