// Puts calls in the order in which they reached the driver, and ties GPU records to them.
#include <stdlib.h>
#include <string.h>

#include "analyzer/model/building.h"
#include "analyzer/model/heap.h"

// Calls by correlation id. Ids count upwards, so sorting them is nearly free.
struct correlations {
    struct keyed *sorted;
    size_t count, last;
};

static struct correlations index_correlations(const struct model *model)
{
    struct correlations index = {g_new(struct keyed, model->call_count)};
    for (uint32_t i = 0; i < model->call_count; i++)
        if (model->calls[i].correlation)
            index.sorted[index.count++] = (struct keyed){model->calls[i].correlation, i};
    keyed_sort(index.sorted, index.count);
    return index;
}

// Of calls that share an id, the last is the one that did the work.
static uint32_t find_call(struct correlations *index, uint32_t correlation)
{
    size_t low = 0, high = index->count, near = index->last;
    if (near < high && index->sorted[near].key <= correlation) {
        low = near;
        if (near + 8 < high && index->sorted[near + 8].key > correlation)
            high = near + 8;
    }
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index->sorted[middle].key <= correlation)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || index->sorted[low - 1].key != correlation)
        return NONE;
    index->last = low - 1;
    return index->sorted[low - 1].index;
}

// Moves items[order[i].index] to items[i], without a second copy of the array. Swapping from front
// to back stays in the cache, where following the permutation's cycles would not.
static void permute(void *items, size_t size, const struct keyed *order, uint32_t count)
{
    char *bytes = items, held[sizeof(struct call)];
    g_autofree uint32_t *places = g_new(uint32_t, count), *occupants = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        places[i] = occupants[i] = i;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t from = places[order[i].index];
        if (from == i)
            continue;
        memcpy(held, bytes + i * size, size);
        memcpy(bytes + i * size, bytes + from * size, size);
        memcpy(bytes + from * size, held, size);
        occupants[from] = occupants[i];
        places[occupants[i]] = from;
    }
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

// Returns each call's new index, by its old one.
static uint32_t *order_calls(struct model *model)
{
    uint32_t count = model->call_count, *moved = g_new(uint32_t, count);
    g_autofree struct keyed *order = g_new(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = (struct keyed){submission_time(model, &model->calls[i]), i};
    keyed_sort(order, count);
    // Calls of different threads at one instant go by thread, not by their place in the file.
    for (uint32_t first = 0, end; first < count; first = end) {
        int64_t time = order[first].key;
        for (end = first; end < count && order[end].key == time; end++)
            order[end].key = model->calls[order[end].index].thread;
        keyed_sort(order + first, end - first);
    }
    permute(model->calls, sizeof *model->calls, order, count);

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
            model->calls[model->call_count++] = *call;
            *previous = model->call_count;
        }
        moved[order[i].index] = *previous - 1;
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

static void order_operations(struct model *model)
{
    uint32_t count = model->operation_count;
    struct operation *operations = model->operations;
    g_autofree struct keyed *order = g_new(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = (struct keyed){operations[i].call, i};
    keyed_sort(order, count);
    permute(operations, sizeof *operations, order, count);
    for (uint32_t first = 0, end; first < count; first = end) {
        uint32_t call = operations[first].call;
        for (end = first + 1; end < count && operations[end].call == call;)
            end++;
        if (end - first > 1)
            qsort(operations + first, end - first, sizeof *operations, compare_operations);
        if (call != NONE)
            model->calls[call].first_operation = first;
    }
    for (uint32_t i = 0; i < count; i++)
        order[i] = (struct keyed){operations[i].start, i};
    keyed_sort(order, count);
    model->operations_by_start = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        model->operations_by_start[i] = order[i].index;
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

static void attach_overheads(struct building *building, struct correlations *index,
                             const uint32_t *moved)
{
    struct model *model = building->model;
    GArray *loads = g_array_new(false, false, sizeof(struct load));
    for (uint32_t i = 0; i < building->overheads->len; i++) {
        const struct trace_overhead *from =
            &g_array_index(building->overheads, struct trace_overhead, i);
        struct load load = {.call = find_call(index, from->correlation), .kind = from->kind};
        if (from->end_ns < from->start_ns ||
            !building_time(building, from->start_ns, &load.start) ||
            !building_time(building, from->end_ns, &load.end))
            continue;
        load.call = load.call == NONE ? NONE : moved[load.call];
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

void build_join(struct building *building)
{
    struct model *model = building->model;
    const char *blocking = model_fact(model, TRACE_FACT_ENV "CUDA_LAUNCH_BLOCKING");
    model->launch_blocking = blocking && g_ascii_strtoll(blocking, NULL, 10) == 1;

    struct correlations index = index_correlations(model);
    for (uint32_t i = 0; i < model->operation_count; i++) {
        struct operation *operation = &model->operations[i];
        operation->call = find_call(&index, operation->call);
        if (operation->call != NONE)
            note_operation(&model->calls[operation->call], operation);
    }
    g_autofree uint32_t *moved = order_calls(model);
    for (uint32_t i = 0; i < model->operation_count; i++)
        if (model->operations[i].call != NONE)
            model->operations[i].call = moved[model->operations[i].call];
    attach_overheads(building, &index, moved);
    g_free(index.sorted);
    order_operations(model);
}
