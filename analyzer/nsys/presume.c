// Nsight Systems records no call's arguments. Where no other table gave one that the model needs,
// this presumes it from the calls around, on the side of keeping the program's order.
#include "analyzer/base/heap.h"
#include "analyzer/nsys/process.h"
#include "analyzer/thresholds.h"
#include "trace/nsys.h"

#define PRESUMED_HANDLE (UINT64_C(1) << 63) // above every address and event
enum {
    CAPTURE_STREAM = INT32_MAX, // less the thread's id
    MAPPED_FLAG = 2,
    RELEASE_THRESHOLD = 4,
    ALLOCATION_KINDS = TRAIT_PINNED | TRAIT_ARRAY,
    MOST_RECORDS_SEARCHED = 64
};

static enum call_role role_of(const struct held_call *call)
{
    return call_type_of(call->record.call)->role;
}

static void *key_of(uint32_t id)
{
    return GUINT_TO_POINTER(id);
}

// A copy between host buffers leaves no row. Nor does an empty one, but that returns at once; nor
// one whose record was lost, but those are a thread's last.
static void presume_host_copies(struct held_call *calls, guint count)
{
    bool work_follows = false;
    for (guint i = count; i--; work_follows |= calls[i].gpu_start != 0) {
        struct trace_call *record = &calls[i].record;
        bool goes_any_way = record->call == CALL_cudaMemcpy || record->call == CALL_cuMemcpy ||
                            record->call == CALL_cudaMemcpyAsync ||
                            record->call == CALL_cuMemcpyAsync;
        if (goes_any_way && work_follows && !calls[i].gpu_start && !record->result &&
            record->end_ns - record->start_ns > LEAST_HIDDEN_WAIT)
            record->detail = TRACE_HOST_TO_HOST;
    }
}

// A call is in the context, and on the stream, that its thread used last; before that, used first.
static void presume_streams(struct process *process, struct held_call *call,
                            const struct held_call *end)
{
    const struct held_call *first = call;
    while (first + 1 < end && !first->record.stream)
        first++;
    uint32_t stream = first->record.stream;
    uint16_t context = first->record.context;
    bool is_capturing = false;
    for (; call < end; call++) {
        struct trace_call *record = &call->record;
        is_capturing |= role_of(call) == ROLE_CAPTURE_BEGIN && !record->result;
        context = record->context = record->context ? record->context : context;
        stream = record->stream ? record->stream : stream;
        uint32_t legacy = GPOINTER_TO_UINT(g_hash_table_lookup(process->legacy, key_of(context)));
        call->is_captured = is_capturing && !call->gpu_start;
        unsigned traits = call_type_of(record->call)->traits;
        bool is_on_legacy = role_of(call) == ROLE_COPY && !record->stream &&
                            !(traits & TRAIT_ASYNC) && !call->is_per_thread;
        if (traits & TRAIT_STREAM)
            record->stream = call->is_captured         ? CAPTURE_STREAM - call->tid
                             : stream && !is_on_legacy ? stream
                                                       : legacy;
        if (record->stream && record->stream == legacy)
            record->flags |= TRACE_CALL_LEGACY_STREAM;
        is_capturing &= role_of(call) != ROLE_CAPTURE_END;
    }
}

// A release frees the latest allocation of its kind. With none, it is cudaFree(0).
static void presume_allocations(const struct process *process, struct held_call **calls,
                                guint count)
{
    GSList *live[ALLOCATION_KINDS + 1] = {0};
    for (guint i = 0; i < count; i++) {
        struct trace_call *record = &calls[i]->record;
        GSList **latest = &live[call_type_of(record->call)->traits & ALLOCATION_KINDS];
        if (record->result)
            continue;
        if (role_of(calls[i]) == ROLE_ALLOCATE && !record->object) {
            record->object = PRESUMED_HANDLE + record->correlation;
            *latest = g_slist_prepend(*latest, record);
        } else if (role_of(calls[i]) == ROLE_FREE && !record->object && *latest) {
            record->object = ((struct trace_call *)(*latest)->data)->object;
            *latest = g_slist_delete_link(*latest, *latest);
        } else if (role_of(calls[i]) == ROLE_POOL_ATTRIBUTE) {
            record->detail = RELEASE_THRESHOLD;
            record->amount = UINT64_MAX;
        }
        // Pinned memory that no copy uses is there for kernels to reach.
        if (role_of(calls[i]) == ROLE_ALLOCATE && !process->has_pinned_copies)
            record->detail = MAPPED_FLAG;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(live); i++)
        g_slist_free(live[i]);
}

// A file may have no record of loading. The model sees for itself whether a load waited.
static void presume_loads(struct process *process, struct held_call **calls, guint count)
{
    g_autoptr(GHashTable) loaded = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < count && !process->loads_eagerly; i++) {
        const struct held_call *call = calls[i];
        struct trace_overhead load = {.kind = TRACE_OVERHEAD_FUNCTION_LOAD,
                                      .start_ns = call->record.start_ns,
                                      .end_ns = call->record.start_ns,
                                      .correlation = call->record.correlation,
                                      .tid = call->tid};
        uint64_t key = (uint64_t)call->record.context << 32 | call->kernel;
        if (call->kernel && g_hash_table_add(loaded, GSIZE_TO_POINTER(key)) && call->follows_lookup)
            trace_write(&process->writer, TRACE_OVERHEAD, &load, sizeof load);
    }
}

// Gives each call with no work of its own the end of the work before it in its stream, and the
// start of the work after it. Only a programmatic dependent launch starts before that end.
static void place_in_streams(struct held_call **calls, guint count)
{
    g_autoptr(GHashTable) times = g_hash_table_new(NULL, NULL); // by stream
    g_autofree bool *has_work = g_new(bool, count);
    for (guint i = 0; i < count; i++) {
        struct held_call *call = calls[i];
        uint64_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(times, key_of(call->record.stream)));
        has_work[i] = call->gpu_start;
        if (has_work[i] && role_of(call) == ROLE_LAUNCH && call->gpu_start < before)
            call->record.flags |= TRACE_CALL_OVERLAPS_PREVIOUS;
        if (role_of(call) == ROLE_STREAM_QUERY && before > call->record.end_ns + CLOCK_SKEW)
            call->record.result = TRACE_NOT_READY; // a loop of polls that gave up
        call->gpu_end = MAX(call->gpu_end, before);
        g_hash_table_insert(times, key_of(call->record.stream), GSIZE_TO_POINTER(call->gpu_end));
    }
    g_hash_table_remove_all(times);
    for (guint i = count; i--;) {
        void *stream = key_of(calls[i]->record.stream);
        if (has_work[i])
            g_hash_table_insert(times, stream, GSIZE_TO_POINTER(calls[i]->gpu_start));
        calls[i]->gpu_start = GPOINTER_TO_SIZE(g_hash_table_lookup(times, stream));
    }
}

// Of the records that had been reached when the wait ended, the one that was reached last.
static uint64_t likely_event(const GPtrArray *records, const struct held_call *wait)
{
    bool is_on_gpu = role_of(wait) == ROLE_STREAM_WAIT;
    uint64_t released = !is_on_gpu        ? wait->record.end_ns
                        : wait->gpu_start ? wait->gpu_start
                                          : UINT64_MAX;
    const struct held_call *best = NULL;
    for (guint i = records->len; i-- && records->len - i <= MOST_RECORDS_SEARCHED;) {
        const struct held_call *record = records->pdata[i];
        if (record->gpu_end <= released && (!best || record->gpu_end > best->gpu_end) &&
            !(is_on_gpu && record->record.stream == wait->record.stream))
            best = record;
    }
    return best ? best->record.object : 0;
}

// Without --cuda-event-trace a wait names an event, and no record does. Returns whether any did
// not.
static bool presume_events(struct held_call **calls, guint count)
{
    g_autoptr(GPtrArray) unnamed = g_ptr_array_new();
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    bool presumed = false;
    for (guint i = 0; i < count; i++) {
        struct trace_call *record = &calls[i]->record;
        enum call_role role = role_of(calls[i]);
        if (role == ROLE_EVENT_RECORD && record->object) {
            g_hash_table_add(named, GSIZE_TO_POINTER(record->object));
        } else if (role == ROLE_EVENT_RECORD) {
            record->object = PRESUMED_HANDLE + record->correlation;
            g_ptr_array_add(unnamed, calls[i]);
        } else if ((role == ROLE_STREAM_WAIT || role == ROLE_EVENT_SYNC ||
                    role == ROLE_EVENT_QUERY) &&
                   !record->result && unnamed->len &&
                   !g_hash_table_contains(named, GSIZE_TO_POINTER(record->object))) {
            record->object = likely_event(unnamed, calls[i]);
            presumed = true;
        }
    }
    return presumed;
}

// A capture that begins late misses the allocations, and so whether the host shares any of them.
static bool misses_set_up(struct held_call **calls, guint count)
{
    bool allocates = false;
    for (guint i = 0; i < count; i++)
        allocates |= role_of(calls[i]) == ROLE_ALLOCATE;
    return !allocates || role_of(calls[0]) == ROLE_PROFILER_START;
}

static int compare_starts(const void *left, const void *right)
{
    const struct held_call *a = *(struct held_call *const *)left,
                           *b = *(struct held_call *const *)right;
    return COMPARE(a->record.start_ns, b->record.start_ns);
}

void presume_arguments(struct process *process)
{
    struct held_call *calls = (void *)process->calls->data;
    guint count = process->calls->len;
    g_autoptr(GPtrArray) in_time = g_ptr_array_sized_new(count);
    for (guint first = 0, end = 0; first < count; first = end) {
        for (; end < count && calls[end].tid == calls[first].tid; end++)
            g_ptr_array_add(in_time, &calls[end]);
        presume_host_copies(&calls[first], end - first);
        presume_streams(process, &calls[first], &calls[end]);
    }
    g_ptr_array_sort(in_time, compare_starts);
    struct held_call **ordered = (void *)in_time->pdata;
    if (misses_set_up(ordered, count))
        process_fact(process, TRACE_FACT_UNSEEN_SET_UP, "");
    presume_allocations(process, ordered, count);
    presume_loads(process, ordered, count);
    place_in_streams(ordered, count);
    if (presume_events(ordered, count))
        process_fact(process, TRACE_FACT_PRESUMED_EVENTS, "");
}
