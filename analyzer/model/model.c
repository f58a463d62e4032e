#include "analyzer/model/model.h"

#include "analyzer/model/building.h"
#include "analyzer/model/heap.h"

// Without GPU records, a call that may wait is taken to have done so if it lasted this long.
#define LEAST_UNSEEN_WAIT (100 * US)
enum {
    MOST_EVENTS_PASSED = 256
};

static void sum_lengths(struct interval *intervals, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++)
        intervals[i].earlier =
            intervals[i - 1].earlier + intervals[i - 1].end - intervals[i - 1].start;
}

static bool build(struct building *building, GError **error)
{
    struct model *model = building->model;
    if (!build_read(building, error))
        return false;
    if (building->options->progress)
        building->options->progress("joining", 0);
    build_topology(building);
    build_ranges(building);
    build_join(building);
    sum_lengths(model->stalls, model->stall_count);
    sum_lengths(model->sleeps, model->sleep_count);
    if (building->options->progress)
        building->options->progress("joining", 0.5);
    build_sites(building);
    build_meaning(model);
    build_resource_waits(model);
    build_explanations(model);
    if (!build_scope(model, &building->options->scope, error))
        return false;
    sum_lengths(model->windows, model->window_count);
    return true;
}

struct model *model_load(const char *path, const struct model_options *options, GError **error)
{
    struct model *model = g_new0(struct model, 1);
    model->path = g_strdup(path);
    model->facts = g_hash_table_new(g_str_hash, g_str_equal);
    model->strings = g_string_chunk_new(4096);
    model->symbols = symbols_new(&options->symbols);
    struct building building = {model, options};
    g_autoptr(GHashTable) strings = building.strings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shapes = building.shapes =
        g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) threads = building.threads =
        g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) stream_keys = building.stream_keys = g_hash_table_new(pair_hash, NULL);
    const struct {
        GArray **array;
        guint element_size;
    } arrays[] = {
        {&building.streams, sizeof(struct raw_stream)},
        {&building.devices, sizeof(struct raw_device)},
        {&building.contexts, sizeof(struct trace_context)},
        {&building.links, sizeof(struct trace_link)},
        {&building.overheads, sizeof(struct trace_overhead)},
        {&building.range_begins, sizeof(struct trace_range)},
        {&building.range_ends, sizeof(struct trace_range)},
        {&building.stalls, sizeof(struct interval)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        *arrays[i].array = g_array_new(false, false, arrays[i].element_size);
    bool built = build(&building, error);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(arrays[i].array, g_array_unref);
    if (!built)
        g_clear_pointer(&model, model_free);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    void *blocks[] = {model->path,      model->calls,      model->operations,
                      model->arguments, model->shapes,     model->sources,
                      model->sites,     model->streams,    model->contexts,
                      model->devices,   model->threads,    model->ranges,
                      model->loads,     model->sleeps,     model->stalls,
                      model->windows,   model->site_calls, model->operations_by_start};
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
        g_free(blocks[i]);
    g_clear_pointer(&model->libraries, libraries_free);
    symbols_free(model->symbols);
    g_hash_table_unref(model->facts);
    g_string_chunk_free(model->strings);
    g_free(model);
}

const char *model_fact(const struct model *model, const char *key)
{
    return g_hash_table_lookup(model->facts, key);
}

bool model_has_cure(const struct model *model, const char *name)
{
    return cure_is_listed(model_fact(model, TRACE_FACT_ENV CURE_VARIABLE), name) &&
           !cure_is_listed(model_fact(model, CURE_FACT_FAILED), name);
}

const char *model_call_name(const struct model *model, const struct call *call)
{
    // Launches are seen in the driver alone.
    static const uint16_t runtime_twins[CALL_LIMIT] = {
        [CALL_cuLaunchKernel] = CALL_cudaLaunchKernel,
        [CALL_cuLaunchKernelEx] = CALL_cudaLaunchKernelExC,
        [CALL_cuLaunchCooperativeKernel] = CALL_cudaLaunchCooperativeKernel,
    };
    bool renamed = call->id < CALL_LIMIT && runtime_twins[call->id] &&
                   model_origin(model, call)->through_runtime;
    return call_type_of(renamed ? runtime_twins[call->id] : call->id)->name;
}

static const char *const transfer_names[TRACE_DIRECTION_LIMIT] = {
    [TRACE_DIRECTION_UNKNOWN] = "copy",
    [TRACE_HOST_TO_DEVICE] = "upload",
    [TRACE_DEVICE_TO_HOST] = "download",
    [TRACE_DEVICE_TO_DEVICE] = "device copy",
    [TRACE_HOST_TO_HOST] = "host copy",
    [TRACE_PEER_TO_PEER] = "peer copy",
    [TRACE_FILL] = "memset",
};

const char *model_operation_name(const struct model *model, const struct operation *operation)
{
    return operation->shape == NONE ? transfer_names[operation->direction]
                                    : model->shapes[operation->shape].name;
}

const char *model_work_name(const struct model *model, const struct call *call)
{
    static const char *const by_role[ROLE_LIMIT] = {
        [ROLE_LAUNCH] = "kernel",
        [ROLE_GRAPH_LAUNCH] = "graph",
        [ROLE_HOST_FUNCTION] = "host function",
        [ROLE_MEMSET] = "memset",
        [ROLE_EVENT_RECORD] = "event",
        [ROLE_STREAM_WAIT] = "event wait",
    };
    enum call_role role = call_role(call);
    if (call->operation_count && role != ROLE_GRAPH_LAUNCH)
        return model_operation_name(model, &model->operations[call->first_operation]);
    if (role == ROLE_COPY)
        return transfer_names[call->direction];
    return by_role[role] ? by_role[role] : call_type(call)->name;
}

uint64_t model_bytes(const struct model *model, const struct call *call)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < call->operation_count; i++)
        if (model->operations[call->first_operation + i].shape == NONE)
            bytes += model->operations[call->first_operation + i].size;
    return call->operation_count || role_is_query(call_role(call))
               ? bytes
               : model_arguments(model, call)->amount;
}

const struct call *model_work_behind(const struct model *model, const struct call *call)
{
    for (int passed = 0;
         passed < MOST_EVENTS_PASSED && !call->operation_count &&
         call_role(call) != ROLE_HOST_FUNCTION && call->blocker < call - model->calls;
         passed++)
        call = &model->calls[call->blocker];
    return call;
}

int64_t model_waited(const struct model *model, const struct call *call)
{
    int64_t duration = call->end - call->start;
    if (call->wait == WAIT_NONE)
        return 0;
    if (!model->has_gpu_records || (call->marks & MARK_UNFINISHED))
        return duration >= LEAST_UNSEEN_WAIT ? duration : 0;
    if (call->wait >= WAIT_OWN_START)
        return duration;
    return call->awaited == NONE
               ? 0
               : CLAMP(model->calls[call->awaited].gpu_end - call->start, 0, duration);
}

// The length of the intervals of earlier threads, and of this thread's up to `time`. They are
// disjoint within a thread. With NONE for `thread`, their threads do not count.
static int64_t length_until(const struct interval *intervals, uint32_t count, uint32_t thread,
                            int64_t time)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const struct interval *interval = &intervals[middle];
        bool same = thread == NONE || interval->thread == thread;
        if (same ? interval->start < time : interval->thread < thread)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    const struct interval *last = &intervals[low - 1];
    bool same = thread == NONE || last->thread == thread;
    return last->earlier + (same ? MIN(last->end, time) : last->end) - last->start;
}

static int64_t overlap(const struct interval *intervals, uint32_t count, uint32_t thread,
                       int64_t from, int64_t to)
{
    if (to <= from)
        return 0;
    return length_until(intervals, count, thread, to) -
           length_until(intervals, count, thread, from);
}

int64_t model_asleep(const struct model *model, uint32_t thread, int64_t from, int64_t to)
{
    return overlap(model->sleeps, model->sleep_count, thread, from, to);
}

int64_t model_stalled(const struct model *model, uint32_t thread, int64_t from, int64_t to)
{
    return overlap(model->stalls, model->stall_count, thread, from, to);
}

int64_t model_in_scope(const struct model *model, int64_t from, int64_t to)
{
    if (model->window_count == 1)
        return MAX(MIN(to, model->windows->end) - MAX(from, model->windows->start), 0);
    return overlap(model->windows, model->window_count, NONE, from, to);
}
