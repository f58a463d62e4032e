// The top kernels and copies, how long work was delayed, and how streams and threads were used.
#include "analyzer/base/heap.h"
#include "analyzer/findings/describe.h"
#include "analyzer/findings/overview.h"
#include "analyzer/model/occupancy.h"
#include "analyzer/thresholds.h"

enum {
    MOST_KERNELS = 5,
    MOST_COPIES = 3
};

enum thread_use {
    USES_ANY = 1 << 0,
    USES_LEGACY = 1 << 1,
    USES_PER_THREAD = 1 << 2
};

// Of one kernel, or of one site's copies in one direction.
struct total {
    int64_t ns;
    uint64_t count, bytes;
    const struct operation *longest;
    // Kernels are mostly launched as they were the last time, which saves working this out.
    const struct operation *last;
    double last_share;
};

struct totals {
    const struct model *model;
    struct breakdown *breakdown;
    struct total *kernels, *copies;
    int64_t *stream_times;
    uint8_t *thread_uses;
};

static void add_run(struct total *total, const struct operation *operation, int64_t ns)
{
    total->ns += ns;
    total->count++;
    total->bytes += operation->size;
    if (!total->longest || ns > total->longest->end - total->longest->start)
        total->longest = operation;
}

static void add_kernel(struct totals *totals, const struct operation *kernel, int64_t ns)
{
    const struct model *model = totals->model;
    const struct stream *stream = &model->streams[kernel->stream];
    struct total *total = &totals->kernels[model->shapes[kernel->shape].kernel];
    if (!total->last || total->last->shape != kernel->shape || total->last->size != kernel->size ||
        model->streams[total->last->stream].context != stream->context) {
        total->last = kernel;
        total->last_share = claim_of(model, kernel).share;
    }
    add_run(total, kernel, ns);
    totals->breakdown->kernel_runs++;
    totals->breakdown->kernel_sum_ns += ns;
    totals->breakdown->mean_share += total->last_share * (double)ns;
    if (kernel->call != NONE)
        totals->thread_uses[model->calls[kernel->call].thread] |=
            USES_ANY | (stream->kind == TRACE_STREAM_LEGACY ? USES_LEGACY : 0) |
            (stream->per_thread ? USES_PER_THREAD : 0);
}

static void add_operations(struct totals *totals)
{
    const struct model *model = totals->model;
    for (const struct operation *operation = model->operations;
         operation < model->operations + model->operation_count; operation++) {
        int64_t ns = model_in_scope(model, operation->start, operation->end);
        if (!ns)
            continue;
        totals->stream_times[operation->stream] += ns;
        if (operation->shape != NONE)
            add_kernel(totals, operation, ns);
        else if (operation->call != NONE && operation->direction != TRACE_FILL)
            add_run(&totals->copies[(size_t)model_site(model, &model->calls[operation->call]) *
                                        TRACE_DIRECTION_LIMIT +
                                    operation->direction],
                    operation, ns);
    }
}

// The legacy stream usually has a little set-up work, which does not make it one of "your streams".
static void count_users(const struct totals *totals)
{
    const struct model *model = totals->model;
    struct breakdown *breakdown = totals->breakdown;
    int64_t total = 0;
    for (uint32_t i = 0; i < model->stream_count; i++)
        total += totals->stream_times[i];
    for (uint32_t i = 0; i < model->stream_count; i++) {
        double least =
            model->streams[i].kind == TRACE_STREAM_LEGACY ? TRIFLE_SHARE * (double)total : 0;
        breakdown->stream_count += totals->stream_times[i] > 0;
        breakdown->working_streams += (double)totals->stream_times[i] > least;
    }
    if ((double)total <= TRIFLE_SHARE * (double)model->elapsed)
        breakdown->working_streams = MIN(breakdown->working_streams, 1);
    for (uint32_t i = 0; i < model->thread_count; i++) {
        breakdown->launching_threads += !!totals->thread_uses[i];
        breakdown->on_legacy += !!(totals->thread_uses[i] & USES_LEGACY);
        breakdown->on_per_thread += !!(totals->thread_uses[i] & USES_PER_THREAD);
    }
    breakdown->mean_share /= (double)MAX(breakdown->kernel_sum_ns, 1);
}

static int compare_totals(const void *left, const void *right)
{
    return COMPARE(((const struct total *)right)->ns, ((const struct total *)left)->ns);
}

// Those that ran at all, the longest first.
static GArray *rank_totals(const struct total *totals, size_t count)
{
    GArray *ranked = g_array_new(false, false, sizeof(struct total));
    for (size_t i = 0; i < count; i++)
        if (totals[i].ns)
            g_array_append_val(ranked, totals[i]);
    g_array_sort(ranked, compare_totals);
    return ranked;
}

static struct place place_of(struct report *report, const struct model *model,
                             const struct operation *operation)
{
    return operation->call == NONE ? describe_place(report, NULL)
                                   : describe_call(report, model, &model->calls[operation->call]);
}

static void list_kernels(struct report *report, const struct totals *totals)
{
    const struct model *model = totals->model;
    g_autoptr(GArray) ranked = rank_totals(totals->kernels, model->kernel_count);
    for (guint i = 0; i < MIN(ranked->len, MOST_KERNELS); i++) {
        const struct total *total = &g_array_index(ranked, struct total, i);
        const struct shape *shape = &model->shapes[total->longest->shape];
        uint64_t capacity = occupancy_of(model, total->longest).capacity;
        struct kernel_time kernel = {
            report_keep(report, shape->name),
            total->count,
            total->ns,
            place_of(report, model, total->longest),
            report_keep(report, shape->mangled),
            total->longest->size,
            shape->threads,
            capacity ? MIN((double)total->longest->size / (double)capacity, 1) : 0};
        g_array_append_val(totals->breakdown->top_kernels, kernel);
    }
}

static void list_copies(struct report *report, const struct totals *totals)
{
    const struct model *model = totals->model;
    g_autoptr(GArray) ranked =
        rank_totals(totals->copies, (size_t)model->site_count * TRACE_DIRECTION_LIMIT);
    for (guint i = 0; i < MIN(ranked->len, MOST_COPIES); i++) {
        const struct total *total = &g_array_index(ranked, struct total, i);
        struct copy_time copy = {model_operation_name(model, total->longest),
                                 total->count,
                                 total->ns,
                                 place_of(report, model, total->longest),
                                 total->bytes,
                                 total->longest->host_memory == TRACE_MEMORY_PAGEABLE};
        g_array_append_val(totals->breakdown->top_copies, copy);
    }
}

// Counts only the time that work spent first in its stream, so a long queue is not counted again
// for each of its entries.
static void list_delays(const struct model *model, struct breakdown *breakdown)
{
    GArray *listed = breakdown->delays;
    int64_t delays[REASON_LIMIT] = {0};
    g_autofree int64_t *free_since = g_new0(int64_t, model->stream_count);
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        breakdown->waits += call->wait != WAIT_NONE && model_waited(model, call) &&
                            model_in_scope(model, call->start, call->end);
        if (!(call->marks & MARK_WORK) || !call->operation_count)
            continue;
        int64_t first_since = MAX(call_issue_time(call), free_since[call->stream]);
        if (first_since < call->gpu_start && call->reason >= REASON_EVENT)
            delays[call->reason] += model_in_scope(model, first_since, call->gpu_start);
        free_since[call->stream] = call->gpu_end;
    }
    for (enum reason reason = REASON_EVENT; reason < REASON_LIMIT; reason++)
        if ((double)delays[reason] > LISTED_SHARE * (double)model->elapsed)
            g_array_append_val(listed,
                               ((struct time_part){reason_types[reason].name,
                                                   reason_types[reason].phrase, delays[reason]}));
    time_parts_sort(listed);
}

void overview_tops(struct report *report, const struct model *model, struct breakdown *breakdown)
{
    g_autofree struct total *kernels = g_new0(struct total, model->kernel_count);
    g_autofree struct total *copies =
        g_new0(struct total, (size_t)model->site_count * TRACE_DIRECTION_LIMIT);
    g_autofree int64_t *stream_times = g_new0(int64_t, model->stream_count);
    g_autofree uint8_t *thread_uses = g_new0(uint8_t, model->thread_count);
    struct totals totals = {model, breakdown, kernels, copies, stream_times, thread_uses};
    add_operations(&totals);
    count_users(&totals);
    list_kernels(report, &totals);
    list_copies(report, &totals);
    list_delays(model, breakdown);
}
