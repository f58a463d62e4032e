// Puts calls in the order in which they reached the driver, and ties GPU records to them.
#include <stdlib.h>
#include <string.h>

#include "analyzer/model/building.h"
#include "analyzer/model/heap.h"
#include "analyzer/model/pages.h"
#include "analyzer/model/parallel.h"

// Calls by correlation id. Ids count upwards, so sorting them is nearly free, and their upper bits
// tell nearly where each lies.
struct correlations {
    struct keyed *sorted;
    uint32_t *starts; // by id >> shift, and one more
    uint32_t greatest, shift;
};

static struct correlations index_correlations(const struct model *model)
{
    enum {
        CALLS_PER_START = 4
    };
    struct correlations index = {g_new(struct keyed, model->call_count)};
    prefer_huge_pages(index.sorted);
    uint32_t count = 0;
    for (uint32_t i = 0; i < model->call_count; i++)
        if (model->calls[i].correlation)
            index.sorted[count++] = (struct keyed){model->calls[i].correlation, i};
    keyed_sort(index.sorted, count);
    index.greatest = count ? (uint32_t)index.sorted[count - 1].key : 0;
    while (index.greatest >> index.shift > count / CALLS_PER_START + 1)
        index.shift++;
    uint32_t start_count = (index.greatest >> index.shift) + 2;
    index.starts = g_new(uint32_t, start_count);
    for (uint32_t i = 0, at = 0; i < start_count; i++) {
        while (at < count && index.sorted[at].key >> index.shift < i)
            at++;
        index.starts[i] = at;
    }
    return index;
}

// Of calls that share an id, the last is the one that did the work.
static uint32_t find_call(const struct correlations *index, uint32_t correlation)
{
    if (correlation > index->greatest || !index->greatest)
        return NONE;
    const uint32_t *start = &index->starts[correlation >> index->shift];
    const struct keyed *near = &index->sorted[start[0]];
    size_t until = keyed_count_until(near, start[1] - start[0], correlation);
    return until && near[until - 1].key == correlation ? near[until - 1].index : NONE;
}

struct gathering {
    char *to;
    const char *from;
    size_t size;
    const struct keyed *order;
};

static void gather(void *data, uint32_t first, uint32_t end)
{
    const struct gathering *job = data;
    for (uint32_t i = first; i < end; i++)
        memcpy(job->to + i * job->size, job->from + job->order[i].index * job->size, job->size);
}

// Takes the array, and returns one whose i-th item is items[order[i].index].
static void *permute(void *items, size_t size, const struct keyed *order, uint32_t count)
{
    uint32_t in_place = 0;
    while (in_place < count && order[in_place].index == in_place)
        in_place++;
    if (in_place == count)
        return items;
    struct gathering job = {g_malloc_n(count, size), items, size, order};
    prefer_huge_pages(job.to);
    in_halves(count, gather, &job);
    g_free(items);
    return job.to;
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
    prefer_huge_pages(order);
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
    model->calls = permute(model->calls, sizeof *model->calls, order, count);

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
    prefer_huge_pages(order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = (struct keyed){operations[i].call, i};
    keyed_sort(order, count);
    model->operations = operations = permute(operations, sizeof *operations, order, count);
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

static void attach_overheads(struct building *building, const struct correlations *index,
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
    g_free(index.starts);
    order_operations(model);
}
