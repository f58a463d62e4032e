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

static const struct host_use *use_of(const struct program *program, uint32_t step)
{
    return &program->memory->data.host_uses[program->calls[step].source];
}

// The step before which the host was seen to read this pageable download, if soon; else NONE.
static uint32_t reader_of(const struct program *program, uint32_t step)
{
    const struct call *call = &program->calls[step];
    if (!(call->marks & MARK_PAGEABLE) || call->direction != TRACE_DEVICE_TO_HOST ||
        model_bytes(program->model, call) < LEAST_SLOW_COPY)
        return NONE;
    const struct host_use *use = use_of(program, step);
    if (use->kind < HOST_USE_LATER || use->calls_until > MOST_CALLS_BEFORE_READ)
        return NONE;
    for (uint32_t passed = 0; passed < use->calls_until && step != NONE; passed++)
        step = program->steps[step].next;
    return step != NONE && program->calls[step].source == use->next_source ? step : NONE;
}

static uint64_t bytes_of(const struct program *program, uint32_t step)
{
    return step == NONE ? 0 : model_bytes(program->model, &program->calls[step]);
}

// By step, a uint32_t: the largest such download that the code before it reads, or NONE.
static void *find_reads(const struct program *program)
{
    uint32_t *reads = g_new(uint32_t, program->step_count + 1);
    for (uint32_t i = 0; i < program->step_count; i++)
        reads[i] = NONE;
    for (uint32_t i = 0; i < program->step_count; i++) {
        uint32_t reader = reader_of(program, i);
        if (reader != NONE && bytes_of(program, i) > bytes_of(program, reads[reader]))
            reads[reader] = i;
    }
    return reads;
}

static void shorten_read(const struct step_view *at, struct action *action)
{
    uint32_t download = ((const uint32_t *)at->pattern)[at->index];
    if (download == NONE || at->step->gap <= 0)
        return;
    float saved = ns_saved_per_byte[action->scenario] * (float)bytes_of(at->program, download);
    action->gap_cut +=
        MIN(saved / at->step->gap, MOST_SHARE_SAVED * use_of(at->program, download)->share_after);
}

const struct rewrite read_from_cache = {"read-from-cache", REWRITE_REPLACES, shorten_read,
                                        find_reads};

static void edit_readers(const struct program *program, struct proposal *proposal, uint32_t site)
{
    const uint32_t *reads = program_pattern(program, find_reads);
    uint32_t last = NONE;
    for (uint32_t i = program->site_firsts[site]; i < program->site_firsts[site + 1]; i++) {
        uint32_t download = program->site_steps[i], reader = reader_of(program, download);
        if (reader == NONE || reads[reader] != download ||
            !(program->steps[download].zone & proposal->zone))
            continue;
        uint32_t reading = model_site(program->model, &program->calls[reader]);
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
