// Splits the analysed time into parts that add up, and finds the top kernels and host gaps.
#include <string.h>

#include "analyzer/findings/describe.h"
#include "analyzer/findings/overview.h"
#include "analyzer/model/heap.h"
#include "analyzer/model/units.h"

enum {
    MOST_KERNELS = 5,
    MOST_GAPS = 3,
    LEAST_SHARE = 100
};

enum part {
    OVERLAPPED,
    KERNEL,
    TRANSFER,
    HOST_CODE,
    IN_CALLS,
    QUEUED,
    WAITING,
    OTHER_CALLS,
    OWN_CODE,
    PART_COUNT
};

static const struct time_part part_names[PART_COUNT] = {
    [OVERLAPPED] = {"overlapped", "several operations running together"},
    [KERNEL] = {"kernels", "one kernel running"},
    [TRANSFER] = {"transfers", "one copy or memset running"},
    [HOST_CODE] = {"idle-host-code", "GPU idle, host in its own code"},
    [IN_CALLS] = {"idle-in-calls", "GPU idle, host in CUDA calls"},
    [QUEUED] = {"idle-queued", "GPU idle, with work issued but not yet started"},
    [WAITING] = {"host-waiting", "the busiest thread waiting in CUDA calls"},
    [OTHER_CALLS] = {"host-in-calls", "the busiest thread in other CUDA calls"},
    [OWN_CODE] = {"host-code", "the busiest thread in its own code"},
};

struct gap {
    uint32_t after, before; // calls
    uint64_t count;
    int64_t ns;
};

struct sweep {
    const struct model *model;
    int64_t parts[PART_COUNT];
    uint32_t *previous; // by call: its thread's call before it
    int64_t idle_in[CALL_LIMIT];
    GHashTable *gaps; // by the two sites
};

static void add_gap(struct sweep *sweep, uint32_t after, uint32_t before, int64_t ns)
{
    const struct model *model = sweep->model;
    void *key = GSIZE_TO_POINTER((gsize)model_site(model, &model->calls[after]) << 32 |
                                 model_site(model, &model->calls[before]));
    struct gap *gap = g_hash_table_lookup(sweep->gaps, key);
    if (!gap) {
        gap = g_memdup2(&(struct gap){after, before}, sizeof *gap);
        g_hash_table_insert(sweep->gaps, key, gap);
    }
    gap->count++;
    gap->ns += ns;
}

// Idle time is charged to what the thread that ended it was doing.
static void add_idle(struct sweep *sweep, int64_t from, int64_t to, uint32_t index)
{
    const struct model *model = sweep->model;
    if (to <= from || !model_in_scope(model, from, to))
        return;
    if (index == NONE) {
        sweep->parts[QUEUED] += model_in_scope(model, from, to);
        return;
    }
    int64_t at = CLAMP(model->calls[index].end, from, to);
    sweep->parts[model->calls[index].operation_count ? QUEUED : HOST_CODE] +=
        model_in_scope(model, at, to);
    while (at > from) {
        uint32_t earlier = sweep->previous[index];
        int64_t start = CLAMP(model->calls[index].start, from, at);
        int64_t in_call = model_in_scope(model, start, at);
        sweep->parts[IN_CALLS] += in_call;
        sweep->idle_in[call_type(&model->calls[index]) - call_types] += in_call;
        at = earlier == NONE ? from : CLAMP(model->calls[earlier].end, from, start);
        int64_t own = model_in_scope(model, at, start);
        sweep->parts[HOST_CODE] += own;
        if (own > 2 * US && earlier != NONE)
            add_gap(sweep, earlier, index, own);
        index = earlier;
    }
}

static void sweep_gpu(struct sweep *sweep)
{
    const struct model *model = sweep->model;
    struct heap running = {0};
    int64_t now = 0;
    for (uint32_t next = 0; next < model->operation_count || running.count;) {
        const struct operation *operation =
            next < model->operation_count ? &model->operations[model->operations_by_start[next]]
                                          : NULL;
        bool ends = running.count && (!operation || running.items[0].key <= operation->start);
        int64_t time = ends ? running.items[0].key : operation->start;
        if (running.count)
            sweep->parts[running.count > 1 ? OVERLAPPED : running.items[0].tag] +=
                model_in_scope(model, now, time);
        else
            add_idle(sweep, now, time, operation->call);
        now = time;
        if (ends)
            heap_pop(&running);
        else
            heap_push(&running, (struct keyed){operation->end, next++,
                                               operation->shape == NONE ? TRANSFER : KERNEL});
    }
    heap_clear(&running);
    uint32_t last = model->call_count - 1;
    while (last != NONE && !(model->calls[last].marks & MARK_IN_SCOPE))
        last--;
    add_idle(sweep, now, model->end, last);
}

static void sweep_host(struct sweep *sweep)
{
    const struct model *model = sweep->model;
    g_autofree int64_t *in_calls = g_new0(int64_t, model->thread_count + 1);
    uint32_t busiest = 0;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        in_calls[call->thread] += model_in_scope(model, call->start, call->end);
        busiest = in_calls[call->thread] > in_calls[busiest] ? call->thread : busiest;
    }
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++)
        if (call->thread == busiest)
            sweep->parts[model_waited(model, call) ? WAITING : OTHER_CALLS] +=
                model_in_scope(model, call->start, call->end);
    sweep->parts[OWN_CODE] = model->elapsed - in_calls[busiest];
}

static int compare_gaps(const void *left, const void *right)
{
    const struct gap *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->before, b->before);
}

// Without a line, the library call tells more than the place.
static struct place gap_end(struct report *report, const struct model *model, uint32_t call)
{
    const struct origin *origin = model_origin(model, &model->calls[call]);
    struct place place = describe_place(report, origin->site);
    if (!place.file && origin->library_call)
        place.description =
            report_format(report, "%s in %s", origin->library_call, place.description);
    return place;
}

static void list_gaps(struct report *report, const struct sweep *sweep)
{
    const struct model *model = sweep->model;
    g_autoptr(GList) gaps = g_list_sort(g_hash_table_get_values(sweep->gaps), compare_gaps);
    for (const GList *item = gaps; item && report->host_gaps->len < MOST_GAPS; item = item->next) {
        const struct gap *gap = item->data;
        if (gap->ns < model->elapsed / LEAST_SHARE)
            break;
        struct host_gap listed = {gap_end(report, model, gap->after),
                                  gap_end(report, model, gap->before), gap->count, gap->ns};
        g_array_append_val(report->host_gaps, listed);
    }
}

static int compare_kernels(const void *left, const void *right)
{
    return COMPARE(((const struct kernel_time *)right)->ns, ((const struct kernel_time *)left)->ns);
}

static void list_kernels(struct report *report, const struct model *model)
{
    g_autofree bool *busy = g_new0(bool, model->stream_count);
    GArray *kernels = g_array_set_size(report->top_kernels, model->kernel_count);
    for (uint32_t i = 0; i < model->operation_count; i++) {
        const struct operation *operation = &model->operations[i];
        int64_t ns = model_in_scope(model, operation->start, operation->end);
        report->stream_count += ns && !busy[operation->stream];
        busy[operation->stream] |= ns > 0;
        if (!ns || operation->shape == NONE)
            continue;
        const struct shape *shape = &model->shapes[operation->shape];
        struct kernel_time *kernel = &g_array_index(kernels, struct kernel_time, shape->kernel);
        *kernel = (struct kernel_time){shape->name, kernel->count + 1, kernel->ns + ns};
    }
    g_array_sort(kernels, compare_kernels);
    guint kept = 0;
    for (struct kernel_time *kernel = (void *)kernels->data;
         kept < MIN(kernels->len, MOST_KERNELS) && kernel->ns; kernel++, kept++)
        kernel->name = report_keep(report, kernel->name);
    g_array_set_size(kernels, kept);
}

static int compare_parts(const void *left, const void *right)
{
    return COMPARE(((const struct time_part *)right)->ns, ((const struct time_part *)left)->ns);
}

// Counts only the time that work spent first in its stream, so a long queue is not counted again
// for each of its entries.
static void list_delays(struct report *report, const struct model *model)
{
    int64_t delays[REASON_LIMIT] = {0};
    g_autofree int64_t *free_since = g_new0(int64_t, model->stream_count);
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (!(call->marks & MARK_WORK) || !call->operation_count)
            continue;
        int64_t first_since = MAX(call_issue_time(call), free_since[call->stream]);
        if (first_since < call->gpu_start)
            delays[call->reason] += model_in_scope(model, first_since, call->gpu_start);
        free_since[call->stream] = call->gpu_end;
    }
    for (enum reason reason = REASON_EVENT; reason < REASON_LIMIT; reason++)
        if (delays[reason] > model->elapsed / LEAST_SHARE)
            g_array_append_val(report->delays,
                               ((struct time_part){reason_types[reason].name,
                                                   reason_types[reason].phrase, delays[reason]}));
    g_array_sort(report->delays, compare_parts);
}

static const char *name_idle_calls(struct report *report, const struct sweep *sweep)
{
    enum call_id most = CALL_NONE;
    for (enum call_id id = most; id < CALL_LIMIT; id++)
        most = sweep->idle_in[id] > sweep->idle_in[most] ? id : most;
    return report_format(report, "%s (%s of it in %s)", part_names[IN_CALLS].name,
                         SHARE(sweep->idle_in[most], sweep->parts[IN_CALLS]),
                         call_types[most].role == ROLE_LAUNCH ? "launches" : call_types[most].name);
}

void overview_times(struct report *report, const struct model *model)
{
    g_autofree uint32_t *previous = g_new(uint32_t, model->call_count);
    g_autofree uint32_t *latest = g_new0(uint32_t, model->thread_count); // plus one
    g_autoptr(GHashTable) gaps = g_hash_table_new_full(pair_hash, NULL, NULL, g_free);
    for (uint32_t i = 0; i < model->call_count; i++) {
        previous[i] = latest[model->calls[i].thread] - 1;
        latest[model->calls[i].thread] = i + 1;
    }
    struct sweep sweep = {model, .previous = previous, .gaps = gaps};
    if (model->has_gpu_records)
        sweep_gpu(&sweep);
    else
        sweep_host(&sweep);
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct time_part listed = {part_names[part].key, part_names[part].name, sweep.parts[part]};
        if (part == IN_CALLS)
            listed.name = name_idle_calls(report, &sweep);
        if (listed.ns)
            g_array_append_val(report->parts, listed);
    }
    g_array_sort(report->parts, compare_parts);
    report->elapsed_ns = report->untraced_ns = model->elapsed;
    report->overlapped_ns = sweep.parts[OVERLAPPED];
    report->gpu_busy_ns = sweep.parts[OVERLAPPED] + sweep.parts[KERNEL] + sweep.parts[TRANSFER];
    list_gaps(report, &sweep);
    list_kernels(report, model);
    list_delays(report, model);
}

int64_t overview_part(const struct report *report, const char *key)
{
    for (guint i = 0; i < report->parts->len; i++)
        if (!strcmp(g_array_index(report->parts, struct time_part, i).key, key))
            return g_array_index(report->parts, struct time_part, i).ns;
    return 0;
}
