// Puts calls in the order in which they reached the driver, and ties GPU records to them.
#include <stdlib.h>
#include <string.h>

#include "analyzer/base/heap.h"
#include "analyzer/base/pages.h"

#include "analyzer/base/permutation.h"
#include "analyzer/model/building.h"

// Calls by correlation id. Ids count upwards, so sorting them is nearly free, and their upper bits
// tell nearly where each lies.
struct correlations {
    uint32_t *ids, *calls; // sorted by id; `calls` is NULL if the calls were in that order
    uint32_t *starts;      // by id >> shift, and one more
    uint32_t greatest, shift;
};

static int64_t *new_keys(uint32_t count)
{
    int64_t *keys = g_new(int64_t, count);
    prefer_huge_pages(keys);
    return keys;
}

static struct correlations index_correlations(struct model *model)
{
    enum {
        CALLS_PER_START = 4
    };
    uint32_t count = model->call_count;
    int64_t *keys = new_keys(count);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = model->calls[i].correlation;
    struct correlations index = {.calls = permutation_sorting(keys, count)};
    index.ids = g_new(uint32_t, count);
    prefer_huge_pages(index.ids);
    for (uint32_t i = 0; i < count; i++) {
        struct call *call = &model->calls[index.calls ? index.calls[i] : i];
        index.greatest = index.ids[i] = call->correlation;
        call->blocker = NONE;
    }
    while (index.greatest >> index.shift > count / CALLS_PER_START + 1)
        index.shift++;
    uint32_t start_count = (index.greatest >> index.shift) + 2;
    index.starts = g_new(uint32_t, start_count);
    for (uint32_t i = 0, at = 0; i < start_count; i++) {
        while (at < count && index.ids[at] >> index.shift < i)
            at++;
        index.starts[i] = at;
    }
    return index;
}

// Of calls that share an id, the last is the one that did the work.
static uint32_t find_call(const struct correlations *index, uint32_t correlation)
{
    if (!correlation || correlation > index->greatest)
        return NONE;
    const uint32_t *start = &index->starts[correlation >> index->shift];
    uint32_t low = start[0], high = start[1];
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (index->ids[middle] <= correlation)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == start[0] || index->ids[low - 1] != correlation)
        return NONE;
    return index->calls ? index->calls[low - 1] : low - 1;
}

static void note_operation(struct call *call, const struct operation *operation)
{
    call->gpu_start =
        call->operation_count ? MIN(call->gpu_start, operation->start) : operation->start;
    call->gpu_end = MAX(call->gpu_end, operation->end);
    call->operation_count++;
    if (operation->host_memory == TRACE_MEMORY_PAGEABLE && call_role(call) == ROLE_COPY)
        call->marks |= MARK_PAGEABLE;
}

// Gives it to its call, if it has one. False if it is no work that the GPU did.
static bool take_operation(struct model *model, struct operation *operation)
{
    struct call *call = operation->call == NONE ? NULL : &model->calls[operation->call];
    if (!call || call->operation_count == MOST_OPERATIONS_OF_CALL) {
        operation->call = NONE;
        return operation->end >= model->recorded_from && operation->start <= model->recorded_until;
    }
    // The host makes this copy itself, and the record's times are those of its wait.
    if (operation->direction == TRACE_HOST_TO_HOST && call_role(call) == ROLE_COPY) {
        call->direction = TRACE_HOST_TO_HOST;
        return false;
    }
    if (operation->start < call->start - CLOCK_STEP) {
        model->damaged_places++;
        return false;
    }
    operation->in_graph = call_role(call) == ROLE_GRAPH_LAUNCH && !operation->is_estimated;
    note_operation(call, operation);
    return true;
}

// Threads can queue inside a launch, so its end tells the order better than its start.
static int64_t submission_time(const struct model *model, const struct call *call)
{
    bool returns_at_once = (call_type(call)->traits & TRAIT_ASYNC) &&
                           !(call->marks & (MARK_PAGEABLE | MARK_UNFINISHED)) &&
                           !model->launch_blocking;
    if (!returns_at_once)
        return call->start;
    return call->operation_count ? CLAMP(call->gpu_start, call->start, call->end) : call->end;
}

// A run of queries from one place is one wait. Its `source` argument is the time inside them.
static bool merge_poll(struct model *model, struct call *run, const struct call *query)
{
    if (!role_is_query(call_role(query)) || run->id != query->id || run->source != query->source ||
        run->result != TRACE_NOT_READY || !run->arguments || !query->arguments)
        return false;
    struct arguments *merged = &model->arguments[run->arguments];
    const struct arguments *added = model_arguments(model, query);
    merged->object = added->object;
    merged->amount += added->amount;
    merged->source += added->source;
    run->end = MAX(run->end, query->end);
    run->result = query->result;
    run->marks = query->marks;
    run->stream = query->stream;
    return true;
}

// Returns each call's new index by its old one, or NULL if none has changed.
static uint32_t *order_calls(struct model *model)
{
    enum {
        THREAD_BITS = 10
    };
    uint32_t count = model->call_count;
    int64_t *keys = new_keys(count);
    // Calls of different threads at one instant go by thread, not by their place in the file.
    for (uint32_t i = 0; i < count; i++)
        keys[i] = submission_time(model, &model->calls[i]) << THREAD_BITS |
                  model->calls[i].thread % (1 << THREAD_BITS);
    uint32_t *moved = permutation_sorting(keys, count);
    if (moved)
        permutation_apply(model->calls, sizeof *model->calls, moved, count);
    return moved;
}

// Returns each call's new index by its old one, or NULL if none has changed.
static uint32_t *merge_polls(struct model *model)
{
    uint32_t count = model->call_count, *moved = NULL;
    g_autofree uint32_t *latest = g_new0(uint32_t, model->thread_count); // plus one
    model->call_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct call *call = &model->calls[i];
        uint32_t *previous = &latest[call->thread];
        if (call->marks & MARK_UNFINISHED)
            call->end = model->end;
        if (role_is_query(call_role(call)) && call->arguments)
            model->arguments[call->arguments].source = (uint64_t)(call->end - call->start);
        if (!*previous || call->operation_count ||
            !merge_poll(model, &model->calls[*previous - 1], call)) {
            if (moved)
                model->calls[model->call_count] = *call;
            *previous = ++model->call_count;
        } else if (!moved) {
            moved = g_new(uint32_t, count);
            for (uint32_t j = 0; j < i; j++)
                moved[j] = j;
        }
        if (moved)
            moved[i] = *previous - 1;
    }
    return moved;
}

static int compare_operations(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start)
           : a->end != b->end   ? COMPARE(a->end, b->end)
                                : COMPARE(a->stream, b->stream);
}

// A programmatic dependent launch starts early and then waits for the kernel before it. It counts
// from that one's end, so that one stream's work never overlaps itself.
static void trim_early_starts(struct model *model)
{
    g_autofree int64_t *ends = g_new0(int64_t, model->stream_count);
    for (uint32_t i = 0; i < model->operation_count && model->operations[i].call != NONE; i++) {
        struct operation *operation = &model->operations[i];
        struct call *call = &model->calls[operation->call];
        int64_t *end = &ends[operation->stream];
        if ((call->flags & TRACE_CALL_OVERLAPS_PREVIOUS) && call->operation_count == 1)
            call->gpu_start = operation->start = CLAMP(*end, operation->start, operation->end);
        *end = MAX(*end, operation->end);
    }
}

static void order_operations(struct model *model)
{
    uint32_t count = model->operation_count;
    struct operation *operations = model->operations;
    int64_t *keys = new_keys(count);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = operations[i].call;
    uint32_t *order = permutation_sorting(keys, count);
    if (order)
        permutation_apply(operations, sizeof *operations, order, count);
    g_free(order);
    trim_early_starts(model);
    for (uint32_t first = 0, end; first < count; first = end) {
        uint32_t call = operations[first].call;
        for (end = first + 1; end < count && operations[end].call == call;)
            end++;
        if (end - first > 1)
            qsort(operations + first, end - first, sizeof *operations, compare_operations);
        if (call != NONE)
            model->calls[call].first_operation = first;
    }
}

static void index_operations_by_start(struct model *model)
{
    int64_t *keys = new_keys(model->operation_count);
    for (uint32_t i = 0; i < model->operation_count; i++)
        keys[i] = model->operations[i].start;
    model->operations_by_start = permutation_sorting(keys, model->operation_count);
}

static int compare_intervals(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start, b->start);
}

// Sorts them, merges those that overlap, and returns how many are left.
static uint32_t tidy_intervals(struct interval *intervals, uint32_t count)
{
    uint32_t kept = 0;
    if (count)
        qsort(intervals, count, sizeof *intervals, compare_intervals);
    for (uint32_t i = 0; i < count; i++) {
        struct interval *last = kept ? &intervals[kept - 1] : NULL;
        if (last && last->thread == intervals[i].thread && intervals[i].start <= last->end)
            last->end = MAX(last->end, intervals[i].end);
        else
            intervals[kept++] = intervals[i];
    }
    return kept;
}

static int compare_loads(const void *left, const void *right)
{
    const struct load *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

static void attach_overheads(struct building *building)
{
    struct model *model = building->model;
    GArray *loads = g_array_new(false, false, sizeof(struct load));
    for (uint32_t i = 0; i < building->overheads->len; i++) {
        const struct trace_overhead *from =
            &g_array_index(building->overheads, struct trace_overhead, i);
        struct load load = {.call = from->correlation, .kind = from->kind};
        if (from->end_ns < from->start_ns ||
            !building_time(building, from->start_ns, &load.start) ||
            !building_time(building, from->end_ns, &load.end))
            continue;
        struct call *call = load.call == NONE ? NULL : &model->calls[load.call];
        if (from->kind == TRACE_OVERHEAD_QUEUE_FULL) {
            if (call)
                call->marks |= MARK_QUEUE_FULL;
        } else if (from->kind == TRACE_OVERHEAD_TRACER) {
            if (call && model->threads[call->thread].tid == from->tid)
                g_array_append_val(building->stalls,
                                   ((struct interval){load.start, load.end, call->thread}));
        } else {
            g_array_append_val(loads, load);
            if (call && from->kind != TRACE_OVERHEAD_JIT)
                call->marks |= MARK_LOADS_KERNEL;
        }
    }
    g_array_sort(loads, compare_loads);
    TAKE_ARRAY(model, load, loads);
    TAKE_ARRAY(model, stall, building->stalls);
    model->stall_count = tidy_intervals(model->stalls, model->stall_count);
    model->sleep_count = tidy_intervals(model->sleeps, model->sleep_count);
}

// Operations, overheads and sightings then name their calls by index.
static void find_causing_calls(struct building *building)
{
    struct model *model = building->model;
    struct correlations index = index_correlations(model);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < model->operation_count; i++) {
        model->operations[i].call = find_call(&index, model->operations[i].call);
        if (take_operation(model, &model->operations[i]) && kept++ != i)
            model->operations[kept - 1] = model->operations[i];
    }
    model->operation_count = kept;
    for (guint i = 0; i < building->untimed->len; i++) {
        uint32_t call = find_call(&index, g_array_index(building->untimed, uint32_t, i));
        if (call != NONE)
            model->calls[call].marks |= MARK_OUTSTANDING;
    }
    for (guint i = 0; i < building->overheads->len; i++) {
        struct trace_overhead *overhead =
            &g_array_index(building->overheads, struct trace_overhead, i);
        overhead->correlation = find_call(&index, overhead->correlation);
    }
    for (guint i = 0; i < building->sightings->len; i++) {
        uint32_t *call = &g_array_index(building->sightings, struct sighting, i).call;
        *call = find_call(&index, *call);
    }
    g_free(index.ids);
    g_free(index.calls);
    g_free(index.starts);
}

// Takes `moved`, which may be NULL.
static void renumber_calls(struct building *building, uint32_t *moved)
{
    struct model *model = building->model;
    for (uint32_t i = 0; moved && i < model->operation_count; i++)
        if (model->operations[i].call != NONE)
            model->operations[i].call = moved[model->operations[i].call];
    for (guint i = 0; moved && i < building->overheads->len; i++) {
        uint32_t *call = &g_array_index(building->overheads, struct trace_overhead, i).correlation;
        *call = *call == NONE ? NONE : moved[*call];
    }
    for (guint i = 0; moved && i < building->sightings->len; i++) {
        uint32_t *call = &g_array_index(building->sightings, struct sighting, i).call;
        *call = *call == NONE ? NONE : moved[*call];
    }
    g_free(moved);
}

bool build_join(struct building *building, GError **error)
{
    struct model *model = building->model;
    const char *blocking = model_fact(model, TRACE_FACT_ENV "CUDA_LAUNCH_BLOCKING");
    model->launch_blocking = blocking && g_ascii_strtoll(blocking, NULL, 10) == 1;

    find_causing_calls(building);
    renumber_calls(building, order_calls(model));
    renumber_calls(building, merge_polls(model));
    attach_overheads(building);
    order_operations(model);
    if (!build_graph_nodes(building, error))
        return false;
    index_operations_by_start(model);
    return true;
}
