// By default Nsight Systems leaves out the queries of streams and events. Each still leaves a row
// of synchronization, which names neither a thread nor a result. This makes calls of those in
// loops.
#include "analyzer/base/heap.h"
#include "analyzer/nsys/process.h"
#include "analyzer/thresholds.h"

struct poll {
    uint64_t start, end;
    uint32_t correlation, stream, event; // one of the last two is NO_ID
};

static int compare_polls(const void *left, const void *right)
{
    return COMPARE(((const struct poll *)left)->start, ((const struct poll *)right)->start);
}

static int compare_calls(const void *left, const void *right)
{
    const struct held_call *a = left, *b = right;
    return COMPARE(a->record.start_ns, b->record.start_ns);
}

static bool repeats(const struct poll *poll)
{
    return poll[0].stream == poll[-1].stream && poll[0].event == poll[-1].event;
}

// A loop is taken to end in success. A lone query may have had either result, and is left out.
static void add_loops(struct process *process, uint32_t tid, const struct poll *first,
                      const struct poll *end)
{
    for (const struct poll *poll = first; poll < end; poll++) {
        bool goes_on = poll + 1 < end && repeats(poll + 1);
        struct held_call call = {
            {.call = poll->event == NO_ID ? CALL_cudaStreamQuery : CALL_cudaEventQuery,
             .result = goes_on ? TRACE_NOT_READY : 0,
             .start_ns = poll->start,
             .end_ns = goes_on ? MIN(poll->end + LONGEST_QUERY_WRAPPING, poll[1].start) : poll->end,
             .correlation = poll->correlation,
             .flags = TRACE_CALL_SAW_RUNTIME,
             .amount = 1},
            tid};
        if (goes_on || (poll > first && repeats(poll)))
            g_array_append_val(process->calls, call);
    }
}

// Polls go to the thread that makes the next call, unless it was then inside its last one.
static void add_polls(struct process *process, GArray *polls)
{
    g_autoptr(GHashTable) busy_until = g_hash_table_new(NULL, NULL); // by tid
    g_array_sort(polls, compare_polls);
    g_array_sort(process->calls, compare_calls);
    const struct poll *poll = (void *)polls->data, *end = poll + polls->len;
    for (guint i = 0, count = process->calls->len; i < count && poll < end; i++) {
        const struct held_call next = g_array_index(process->calls, struct held_call, i);
        void *tid = GUINT_TO_POINTER(next.tid);
        uint64_t free_from = GPOINTER_TO_SIZE(g_hash_table_lookup(busy_until, tid));
        const struct poll *first = poll;
        for (; poll < end && poll->end <= next.record.start_ns; poll++)
            if (poll->start < free_from)
                first = poll + 1;
        add_loops(process, next.tid, first, poll);
        g_hash_table_insert(busy_until, tid, GSIZE_TO_POINTER(MAX(free_from, next.record.end_ns)));
    }
}

void import_polls(struct import *import)
{
    g_autoptr(GHashTable) found = // by process
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    FOR_ROWS (row, &import->database, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
              "globalPid start end correlationId streamId eventId") {
        struct process *process = row_process(import, &row, "globalPid");
        struct poll poll = {.correlation = (uint32_t)row_integer(&row, "correlationId"),
                            .stream = (uint32_t)row_integer(&row, "streamId"),
                            .event = (uint32_t)row_integer(&row, "eventId")};
        if (!process || (poll.stream == NO_ID) == (poll.event == NO_ID) ||
            g_hash_table_contains(process->correlations, GUINT_TO_POINTER(poll.correlation)))
            continue;
        poll.start = process_time(process, &row, "start");
        poll.end = process_time(process, &row, "end");
        if (!g_hash_table_contains(found, process))
            g_hash_table_insert(found, process, g_array_new(false, false, sizeof poll));
        g_array_append_val(g_hash_table_lookup(found, process), poll);
    }
    GHashTableIter all;
    g_hash_table_iter_init(&all, found);
    for (void *process, *polls; g_hash_table_iter_next(&all, &process, &polls);)
        add_polls(process, polls);
}
