#include "analyzer/model/host_time.h"

#include "analyzer/base/heap.h"

const char *host_state_name(enum trace_host_state state)
{
    static const char *const names[TRACE_HOST_STATE_LIMIT] = {
        [TRACE_HOST_RUNNING] = "running",
        [TRACE_HOST_FILE] = "blocked on a file or socket",
        [TRACE_HOST_LOCK] = "blocked on a lock or queue",
        [TRACE_HOST_POLL] = "blocked in poll or select",
        [TRACE_HOST_SLEEP] = "sleeping",
        [TRACE_HOST_CHILD] = "waiting for a child process",
        [TRACE_HOST_BLOCKED] = "blocked in the kernel",
    };
    return names[state];
}

// Of a sample's periods, how many began before this time.
static uint32_t periods_before(const struct host_sample *sample, int64_t time)
{
    return time <= sample->time
               ? 0
               : (uint32_t)MIN((time - sample->time - 1) / TRACE_SAMPLE_PERIOD_NS + 1,
                               sample->periods);
}

void host_time_collect(const struct model *model, uint32_t thread, int64_t from, int64_t to,
                       GArray *periods)
{
    const struct host_sample *all = model->host_samples;
    uint32_t low = 0, high = model->host_sample_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (all[middle].thread != thread ? all[middle].thread < thread : all[middle].time < from)
            low = middle + 1;
        else
            high = middle;
    }
    low -= low && all[low - 1].thread == thread;
    for (; low < model->host_sample_count && all[low].thread == thread && all[low].time < to;
         low++) {
        struct host_periods part = {low, periods_before(&all[low], to) -
                                             periods_before(&all[low], from)};
        if (all[low].is_idle && thread != model->users_thread)
            host_time_collect(model, model->users_thread, MAX(from, all[low].time),
                              MIN(to, host_sample_end(&all[low]) + TRACE_SAMPLE_PERIOD_NS),
                              periods);
        else if (part.periods && from < to)
            g_array_append_val(periods, part);
    }
}

struct function_sums {
    struct host_time time;
    uint64_t states[TRACE_HOST_STATE_LIMIT];
    uint64_t hottest_function;
};

static uint64_t add_to(GHashTable *sums, char *key, uint64_t periods)
{
    uint64_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key)) + periods;
    g_hash_table_insert(sums, key, GSIZE_TO_POINTER(sum));
    return sum;
}

static char *function_key(const struct host_sample *sample)
{
    const char *name = sample->origin->site->function;
    return g_strdup_printf("%u %s", sample->function, name ? name : "");
}

static char *line_key(const struct host_sample *sample)
{
    const struct frame *site = sample->origin->site;
    return g_strdup_printf("%u:%u %s", sample->function, site->line,
                           site->function ? site->function : "");
}

static int compare_times(const void *left, const void *right)
{
    const struct host_time *a = left, *b = right;
    return a->periods != b->periods ? COMPARE(b->periods, a->periods)
                                    : COMPARE(a->function, b->function);
}

GArray *host_time_by_function(const struct model *model, const GArray *periods)
{
    const struct host_periods *parts = (const void *)periods->data;
    g_autofree struct function_sums *sums =
        g_new0(struct function_sums, model->host_function_count);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < periods->len; i++) {
        const struct host_sample *sample = &model->host_samples[parts[i].sample];
        struct function_sums *own = &sums[sample->function];
        own->time.periods += parts[i].periods;
        own->time.awaits_download =
            sample->ends_with_download && !model->host_functions[sample->function].known;
        own->states[sample->state] += parts[i].periods;
        if (own->states[sample->state] > own->states[own->time.state])
            own->time.state = sample->state;
        add_to(places, function_key(sample), parts[i].periods);
        add_to(places, line_key(sample), parts[i].periods);
    }
    for (guint i = 0; i < periods->len; i++) {
        const struct host_sample *sample = &model->host_samples[parts[i].sample];
        struct function_sums *own = &sums[sample->function];
        uint64_t function = add_to(places, function_key(sample), 0),
                 line = add_to(places, line_key(sample), 0);
        if (function > own->hottest_function ||
            (function == own->hottest_function && line > own->time.hottest_periods)) {
            own->time.hottest = sample->origin;
            own->hottest_function = function;
            own->time.hottest_periods = line;
        }
    }
    GArray *times = g_array_new(false, false, sizeof(struct host_time));
    for (uint32_t i = 0; i < model->host_function_count; i++) {
        sums[i].time.function = i;
        if (sums[i].time.periods)
            g_array_append_val(times, sums[i].time);
    }
    g_array_sort(times, compare_times);
    return times;
}
