#include "analyzer/replay/replay.h"

#include <string.h>

#include "analyzer/replay/simulator.h"

struct replay {
    const struct program *program;
    struct simulator *simulator;
    struct baseline {
        bool known;
        int64_t end;
        int64_t *rests;
    } baselines[SCENARIO_COUNT];
    uint16_t *site_edits;
    uint8_t *edited_segments;
    uint64_t effort;
    GHashTable *savings; // by scenario and edits, since a search asks for the same ones again
};

struct replay *replay_new(const struct program *program)
{
    struct replay *replay = g_new0(struct replay, 1);
    replay->program = program;
    replay->simulator = simulator_new(program);
    replay->site_edits = g_new0(uint16_t, program->model->site_count);
    replay->edited_segments = g_new(uint8_t, program->segment_starts->len + 1);
    replay->savings =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    return replay;
}

void replay_free(struct replay *replay)
{
    for (int i = 0; i < SCENARIO_COUNT; i++)
        g_free(replay->baselines[i].rests);
    simulator_free(replay->simulator);
    g_hash_table_unref(replay->savings);
    g_free(replay->site_edits);
    g_free(replay->edited_segments);
    g_free(replay);
}

static int64_t simulate(struct replay *replay, struct run *run)
{
    int64_t end = simulator_run(replay->simulator, run);
    // Setting a run up takes time even where it skips everything.
    const struct model *model = replay->program->model;
    replay->effort += run->steps_run + model->stream_count + model->thread_count +
                      64 * model->context_count + model->site_count;
    return end;
}

static const struct baseline *baseline_of(struct replay *replay, enum scenario scenario)
{
    struct baseline *baseline = &replay->baselines[scenario];
    uint32_t segments = replay->program->segment_starts->len;
    if (!baseline->known) {
        baseline->known = true;
        if (segments > 1 && scenario != SCENARIO_AS_TRACED)
            baseline->rests = g_new(int64_t, segments + 1);
        baseline->end = simulate(replay, &(struct run){scenario, .rests = baseline->rests});
    }
    return baseline;
}

int64_t replay_miss(struct replay *replay)
{
    return baseline_of(replay, SCENARIO_AS_TRACED)->end - replay->program->traced_end;
}

int64_t replay_tracer_cost(struct replay *replay)
{
    return baseline_of(replay, SCENARIO_AS_TRACED)->end - baseline_of(replay, SCENARIO_LIKELY)->end;
}

static void mark_segments(struct replay *replay, const struct site *site)
{
    const uint32_t *calls = replay->program->model->site_calls + site->first_call;
    for (uint32_t i = 0; i < site->call_count; i++) {
        const struct step *step = program_step(replay->program, calls[i]);
        if (step)
            replay->edited_segments[step->segment] = true;
    }
}

static int64_t simulate_edited(struct replay *replay, const GArray *edits, struct run *run)
{
    const struct site_edit *list = (const void *)edits->data;
    for (uint32_t i = 0; i < edits->len; i++)
        if (list[i].site == NONE)
            run->global_edits |= list[i].edits;
    if (run->global_edits)
        run->rests = NULL;
    memset(replay->edited_segments, false, replay->program->segment_starts->len);
    for (uint32_t i = 0; i < edits->len; i++) {
        if (list[i].site == NONE)
            continue;
        if (run->rests && !replay->site_edits[list[i].site])
            mark_segments(replay, &replay->program->model->sites[list[i].site]);
        replay->site_edits[list[i].site] |= list[i].edits;
    }
    run->site_edits = replay->site_edits;
    run->edited_segments = replay->edited_segments;
    int64_t end = simulate(replay, run);
    for (uint32_t i = 0; i < edits->len; i++)
        if (list[i].site != NONE)
            replay->site_edits[list[i].site] = 0;
    return end;
}

static int compare_edits(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct site_edit));
}

int64_t replay_saving(struct replay *replay, const GArray *edits, enum scenario scenario)
{
    if (!edits->len)
        return 0;
    g_autoptr(GArray) sorted = g_array_copy((GArray *)edits);
    g_array_sort(sorted, compare_edits);
    g_array_append_val(sorted, ((struct site_edit){NONE, scenario}));
    g_autoptr(GBytes) key = g_bytes_new(sorted->data, sorted->len * sizeof(struct site_edit));
    const int64_t *known = g_hash_table_lookup(replay->savings, key);
    if (known)
        return *known;
    const struct baseline *baseline = baseline_of(replay, scenario);
    int64_t saving =
        baseline->end -
        simulate_edited(replay, edits, &(struct run){scenario, .rests = baseline->rests});
    g_hash_table_insert(replay->savings, g_steal_pointer(&key), g_memdup2(&saving, sizeof saving));
    return saving;
}

struct scheduled *replay_schedule(struct replay *replay, const GArray *edits)
{
    struct scheduled *schedule = g_new0(struct scheduled, replay->program->model->call_count + 1);
    simulate_edited(
        replay, edits,
        &(struct run){SCENARIO_LIKELY, .schedule = schedule + replay->program->first_call});
    return schedule;
}

uint64_t replay_effort(const struct replay *replay)
{
    return replay->effort;
}

uint64_t replay_size(const struct replay *replay)
{
    return replay->program->step_count;
}
