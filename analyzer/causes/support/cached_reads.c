#include "analyzer/causes/support/cached_reads.h"

#include "analyzer/causes/support/scan.h"
#include "analyzer/thresholds.h"

// docs/prediction.md gives the basis of these figures.
static const float ns_saved_per_byte[SCENARIO_COUNT] = {
    [SCENARIO_LIKELY] = 0.075F, [SCENARIO_BEST] = 0.12F, [SCENARIO_AS_TRACED] = 0.075F};
#define MOST_SHARE_SAVED 0.5F
enum {
    MOST_CALLS_BEFORE_READ = 32
};

static uint64_t bytes_of(const struct model *model, const struct touch *read)
{
    return read ? model_bytes(model, &model->calls[read->work]) : 0;
}

// By step, a pointer to the read of the largest recent download in the code before it, or NULL.
static void *find_reads(const struct program *program)
{
    const struct model *model = program->model;
    const struct memory *memory = program->memory;
    const struct touch **reads = g_new0(const struct touch *, program->step_count + 1);
    for (guint i = 0; i < memory->pageable_reads->len; i++) {
        const struct touch *read = &g_array_index(memory->pageable_reads, struct touch, i),
                           **largest = &reads[read->before - program->first_call];
        const struct host_use *use = &memory->data.host_uses[model->calls[read->work].source];
        if (use->calls_until <= MOST_CALLS_BEFORE_READ &&
            bytes_of(model, read) >= LEAST_SLOW_COPY &&
            bytes_of(model, read) > bytes_of(model, *largest))
            *largest = read;
    }
    return reads;
}

static void shorten_read(const struct step_view *at, struct action *action)
{
    const struct touch *read = ((const struct touch *const *)at->pattern)[at->index];
    if (!read || at->step->gap <= 0)
        return;
    float saved = ns_saved_per_byte[action->scenario] * (float)bytes_of(at->model, read);
    action->gap_cut += MIN(saved / at->step->gap, MOST_SHARE_SAVED * read->share_after);
}

const struct rewrite read_from_cache = {"read-from-cache", REWRITE_REPLACES, shorten_read,
                                        find_reads};

static void edit_readers(const struct program *program, struct proposal *proposal, uint32_t site)
{
    const struct model *model = program->model;
    const struct touch *const *reads = program_pattern(program, find_reads);
    const GArray *all = program->memory->pageable_reads;
    uint32_t last = NONE;
    for (guint i = 0; i < all->len; i++) {
        const struct touch *read = &g_array_index(all, struct touch, i);
        if (reads[read->before - program->first_call] != read ||
            model_site(model, &model->calls[read->work]) != site ||
            !(program_step(program, read->work)->zone & proposal->zone))
            continue;
        uint32_t reading = model_site(model, &model->calls[read->before]);
        if (reading != last)
            proposal_edit(proposal, reading, &read_from_cache);
        last = reading;
    }
}

void cached_reads_add(const struct scan *scan, struct proposal *proposal)
{
    guint pinned_sites = proposal->edits->len;
    for (guint i = 0; i < pinned_sites; i++)
        edit_readers(scan->program, proposal, g_array_index(proposal->edits, struct edit, i).site);
    if (proposal->edits->len > pinned_sites)
        proposal_say(
            proposal,
            "The host also reads a download faster from pinned memory; the figure takes it to read all of it.");
}
