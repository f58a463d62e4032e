#include "analyzer/model/building.h"

#include "analyzer/base/heap.h"
#include "analyzer/base/pages.h"

static void sum_lengths(struct interval *intervals, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++)
        intervals[i].earlier =
            intervals[i - 1].earlier + intervals[i - 1].end - intervals[i - 1].start;
}

static void clear_sighting(void *sighting)
{
    g_free(((struct sighting *)sighting)->record);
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
    build_call_names(building);
    if (!build_join(building, error))
        return false;
    sum_lengths(model->stalls, model->stall_count);
    sum_lengths(model->sleeps, model->sleep_count);
    if (building->options->progress)
        building->options->progress("joining", 0.5);
    build_shapes(building);
    struct resource_search resources;
    resource_search_start(&resources, model);
    build_sites(building);
    build_namesakes(model);
    build_meaning(model);
    build_observations(building);
    build_host_samples(building);
    build_stream_names(building);
    build_losses(model);
    resource_search_finish(&resources);
    build_explanations(model);
    build_backlog(model);
    return build_scope(model, &building->options->scope, error);
}

struct model *model_load(const char *path, const struct model_options *options, GError **error)
{
    return_large_blocks();
    struct model *model = g_new0(struct model, 1);
    model->path = g_strdup(options->name ? options->name : path);
    model->facts = g_hash_table_new(g_str_hash, g_str_equal);
    model->beside_ranks = options->beside_ranks;
    model->strings = g_string_chunk_new(4096);
    model->symbols = symbols_new(&options->symbols);
    struct building building = {model, options, path};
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
        {&building.stream_names, sizeof(struct trace_range)},
        {&building.stalls, sizeof(struct interval)},
        {&building.sightings, sizeof(struct sighting)},
        {&building.samples, sizeof(struct trace_sample)},
        {&building.untimed, sizeof(uint32_t)},
        {&building.callers, sizeof(uint32_t)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        *arrays[i].array = g_array_new(false, false, arrays[i].element_size);
    g_array_set_clear_func(building.sightings, clear_sighting);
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
    void *blocks[] = {model->path,         model->calls,          model->operations,
                      model->arguments,    model->shapes,         model->sources,
                      model->sites,        model->streams,        model->contexts,
                      model->devices,      model->threads,        model->ranges,
                      model->loads,        model->sleeps,         model->stalls,
                      model->windows,      model->other_names,    model->operations_by_start,
                      model->observations, model->pointers,       model->watches,
                      model->host_samples, model->host_functions, model->sorted_origins};
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
        g_free(blocks[i]);
    g_clear_pointer(&model->libraries, libraries_free);
    symbols_free(model->symbols);
    g_hash_table_unref(model->facts);
    g_string_chunk_free(model->strings);
    g_free(model);
}
