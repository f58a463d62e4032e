// Places each host sample between two calls of its thread, and says whose code it is in.
#include "analyzer/base/heap.h"
#include "analyzer/model/building.h"

struct placing {
    struct model *model;
    GArray *functions;
    GHashTable *numbers;      // a function's key to its index, plus one
    GHashTable *judged;       // an origin and its circumstances to the same
    GHashTable *launch_lines; // of Python code, to the library that launches there
    GHashTable *call_lines;   // all that make a CUDA call
};

static char *line_key(const struct frame *frame)
{
    return g_strdup_printf("%s:%u", frame->file, frame->line);
}

static void find_call_lines(struct placing *placing)
{
    const struct model *model = placing->model;
    for (const struct source *source = model->sources;
         source != model->sources + model->source_count; source++) {
        const struct frame *site = source->origin->site;
        if (site && site->file)
            g_hash_table_add(placing->call_lines, line_key(site));
        if (site && site->is_python &&
            (source->role == ROLE_LAUNCH || source->role == ROLE_GRAPH_LAUNCH))
            g_hash_table_insert(
                placing->launch_lines, line_key(site),
                (void *)(source->origin->library ? source->origin->library : "CUDA"));
    }
}

// A Python line calls a framework to compute on the host too, as when it prepares a batch. The time
// is the framework's own where the line launches kernels, or where the next call follows soon.
static const char *library_at_work(const struct placing *placing, const struct origin *origin,
                                   bool is_brief)
{
    if (origin->on_library_thread && origin->library)
        return origin->library;
    g_autofree char *line = origin->site->file ? line_key(origin->site) : g_strdup("");
    // Thrust also runs on the host, and is then the user's code like any other template.
    if (origin->library && !origin->library_is_prebuilt && origin->site->file &&
        !origin->site->is_python && !g_hash_table_contains(placing->call_lines, line))
        return NULL;
    if (!origin->site->is_python)
        return origin->library_call        ? origin->library_call
               : origin->library           ? origin->library
               : host_code_is_cuda(origin) ? "CUDA"
                                           : NULL;
    const char *launcher = g_hash_table_lookup(placing->launch_lines, line);
    bool is_inside = origin->site_depth > 0;
    return launcher && (is_brief || is_inside) ? launcher : is_brief ? origin->library : NULL;
}

static struct host_function describe(const struct placing *placing,
                                     const struct host_sample *sample, bool is_brief)
{
    const struct origin *origin = sample->origin;
    const struct known_host_work *known =
        host_code_recognise(origin, sample->state == TRACE_HOST_FILE);
    const char *library = library_at_work(placing, origin, is_brief);
    if (known &&
        (known->is_around || (known->is_set_up && (origin_is_framework(origin) || !library))))
        return (struct host_function){known->name, known, !known->is_set_up};
    // A line that launches kernels may also do long work of a known kind, such as saving an image.
    bool is_known_work = known && !known->is_set_up && origin->site->is_python && !is_brief;
    if (library && !sample->ends_with_download && !is_known_work)
        return (struct host_function){library};
    return (struct host_function){origin->site->function ? origin->site->function
                                                         : origin->site->module,
                                  known && !known->is_set_up ? known : NULL, true};
}

// Work with advice of its own, and a wait for a result, stand apart from the rest of their
// function.
static uint32_t function_of(struct placing *placing, const struct host_sample *sample,
                            bool is_brief)
{
    void *circumstances = GSIZE_TO_POINTER(
        GPOINTER_TO_SIZE(sample->origin) << 3 | (gsize)is_brief << 2 |
        (gsize)sample->ends_with_download << 1 | (sample->state == TRACE_HOST_FILE));
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(placing->judged, circumstances));
    if (number)
        return number - 1;
    struct host_function function = describe(placing, sample, is_brief);
    const struct frame *site = sample->origin->site;
    bool is_one_function = function.is_users && !(function.known && function.known->is_around);
    function.name = function.name ? function.name : "unknown code";
    // The instances of a template are one piece of code to change.
    g_autofree char *name = is_one_function && site->file && !site->is_python
                                ? symbols_bare_name(function.name)
                                : g_strdup(function.name);
    char *key =
        g_strdup_printf("%s\n%s\n%p\n%u", name, is_one_function && site->file ? site->file : "",
                        (const void *)function.known,
                        is_one_function && sample->ends_with_download ? site->line + 1 : 0);
    number = GPOINTER_TO_UINT(g_hash_table_lookup(placing->numbers, key));
    if (!number)
        number = g_array_append_val(placing->functions, function)->len;
    g_hash_table_insert(placing->numbers, key, GUINT_TO_POINTER(number));
    g_hash_table_insert(placing->judged, circumstances, GUINT_TO_POINTER(number));
    return number - 1;
}

static int compare_samples(const void *left, const void *right)
{
    const struct host_sample *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time, b->time);
}

static GArray *read_samples(struct building *building)
{
    GArray *samples = g_array_new(false, false, sizeof(struct host_sample));
    int64_t end = building->model->end;
    for (guint i = 0; i < building->samples->len; i++) {
        const struct trace_sample *from = &g_array_index(building->samples, struct trace_sample, i);
        struct host_sample sample = {.origin =
                                         libraries_origin(building->model->libraries, from->stack,
                                                          &(struct origin_hints){0}),
                                     .thread = building_thread(building, from->thread),
                                     .periods = from->periods,
                                     .state = MIN(from->state, TRACE_HOST_BLOCKED)};
        sample.is_idle = sample.origin->on_library_thread && sample.state != TRACE_HOST_RUNNING;
        if (sample.thread != NONE && sample.periods && sample.origin->site &&
            building_time(building, from->time_ns, &sample.time))
            g_array_append_val(samples, sample);
    }
    building->model->end = end; // the run is what its calls span
    g_array_sort(samples, compare_samples);
    return samples;
}

// JAX waits for its results with no CUDA call: it sleeps until another thread has fetched them.
static bool slept_until_download(const struct model *model, const struct call *download,
                                 const struct call *next, int64_t since)
{
    int64_t gap = next->start - since;
    return download && download->thread != next->thread && download->gpu_end > since + gap / 4 &&
           download->gpu_end < next->start && next->start - download->gpu_end < JOIN_LATENCY &&
           2 * model_asleep(model, next->thread, since, next->start) > gap;
}

struct thread_so_far {
    uint32_t sample; // its next
    int64_t free_since;
    bool launches; // so its downloads are for work of its own
};

static void place_samples(struct placing *placing, GArray *samples)
{
    struct model *model = placing->model;
    struct host_sample *all = (void *)samples->data;
    g_autofree struct thread_so_far *threads = g_new0(struct thread_so_far, model->thread_count);
    for (guint i = samples->len; i-- > 0;) {
        threads[all[i].thread].sample = i;
        all[i].before = all[i].function = NONE;
    }
    const struct call *download = NULL;
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        struct thread_so_far *thread = &threads[call->thread];
        for (struct host_sample *sample = &all[thread->sample];
             thread->sample < samples->len && sample->thread == call->thread &&
             sample->time < call->end;
             sample++, thread->sample++) {
            sample->periods *= sample->time < call->start;
            sample->before = i;
            sample->ends_with_download =
                !sample->is_idle && sample->state != TRACE_HOST_RUNNING &&
                slept_until_download(model, download, call, thread->free_since);
            sample->function =
                function_of(placing, sample, call->start - thread->free_since < LONGEST_DISPATCH);
        }
        thread->free_since = call->end;
        thread->launches |= call_role(call) == ROLE_LAUNCH || call_role(call) == ROLE_GRAPH_LAUNCH;
        if (call->direction == TRACE_DEVICE_TO_HOST && call->operation_count && !thread->launches)
            download = call;
    }
    guint kept = 0;
    for (guint i = 0; i < samples->len; i++) {
        all[i].function =
            all[i].before == NONE ? function_of(placing, &all[i], false) : all[i].function;
        if (all[i].periods)
            all[kept++] = all[i];
    }
    g_array_set_size(samples, kept);
}

static uint32_t find_users_thread(const struct model *model)
{
    g_autofree uint64_t *periods = g_new0(uint64_t, model->thread_count + 1);
    uint32_t best = 0;
    for (uint32_t i = 0; i < model->host_sample_count; i++) {
        const struct host_sample *sample = &model->host_samples[i];
        periods[sample->thread] += sample->origin->on_library_thread ? 0 : sample->periods;
        best = periods[sample->thread] > periods[best] ? sample->thread : best;
    }
    return best;
}

void build_host_samples(struct building *building)
{
    struct model *model = building->model;
    if (!building->samples->len)
        return;
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) judged = g_hash_table_new(pair_hash, NULL);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) call_lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct placing placing = {model,   g_array_new(false, false, sizeof(struct host_function)),
                              numbers, judged,
                              lines,   call_lines};
    GArray *samples = read_samples(building);
    find_call_lines(&placing);
    if (samples->len)
        place_samples(&placing, samples);
    TAKE_ARRAY(model, host_sample, samples);
    TAKE_ARRAY(model, host_function, placing.functions);
    model->users_thread = find_users_thread(model);
}
