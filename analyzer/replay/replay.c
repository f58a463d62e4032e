#include "analyzer/replay/replay.h"

#include <string.h>

#include "analyzer/model/pages.h"
#include "analyzer/model/parallel.h"
#include "analyzer/replay/simulator.h"

// The replays of one scenario. Tracks share only the program, so they can run side by side.
struct track {
    const struct program *program;
    enum scenario scenario;
    struct simulator *simulator; // made when needed
    bool has_baseline;
    int64_t baseline_end;
    int64_t *rests;
    uint16_t *site_edits;
    uint8_t *edited_segments;
    uint64_t effort;
    GHashTable *savings; // by edits, since a search asks for the same ones again
    struct task worker;  // owns the track until it is finished
    GArray *job;
};

struct replay {
    const struct program *program;
    struct track tracks[SCENARIO_COUNT];
};

static int64_t simulate(struct track *track, struct run *run)
{
    const struct program *program = track->program;
    if (!track->simulator)
        track->simulator = simulator_new(program);
    run->scenario = track->scenario;
    int64_t end = simulator_run(track->simulator, run);
    // Setting a run up takes time even where it skips everything.
    const struct model *model = program->model;
    track->effort += run->steps_run + model->stream_count + model->thread_count +
                     8 * model->context_count + program->segment_starts->len / 1024;
    return end;
}

static int64_t baseline_of(struct track *track)
{
    uint32_t segments = track->program->segment_starts->len;
    if (!track->has_baseline) {
        track->has_baseline = true;
        if (segments > 1 && track->scenario != SCENARIO_AS_TRACED)
            track->rests = g_new(int64_t, segments + 1);
        track->baseline_end = simulate(track, &(struct run){.rests = track->rests});
    }
    return track->baseline_end;
}

static void mark_segments(struct track *track, const struct site *site)
{
    const struct program *program = track->program;
    const uint32_t *calls = program->model->site_calls + site->first_call;
    for (uint32_t i = 0; i < site->call_count; i++) {
        const struct step *step = program_step(program, calls[i]);
        if (step)
            track->edited_segments[step->segment] = true;
    }
}

static int64_t simulate_edited(struct track *track, const GArray *edits, struct run *run)
{
    const struct site_edit *list = (const void *)edits->data;
    for (uint32_t i = 0; i < edits->len; i++)
        if (list[i].site == NONE)
            run->global_edits |= list[i].edits;
    if (run->global_edits)
        run->rests = NULL;
    memset(track->edited_segments, false, track->program->segment_starts->len);
    for (uint32_t i = 0; i < edits->len; i++) {
        if (list[i].site == NONE)
            continue;
        if (run->rests && !track->site_edits[list[i].site])
            mark_segments(track, &track->program->model->sites[list[i].site]);
        track->site_edits[list[i].site] |= list[i].edits;
    }
    run->site_edits = track->site_edits;
    run->edited_segments = track->edited_segments;
    int64_t end = simulate(track, run);
    for (uint32_t i = 0; i < edits->len; i++)
        if (list[i].site != NONE)
            track->site_edits[list[i].site] = 0;
    track->effort += edits->len;
    return end;
}

static int compare_edits(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct site_edit));
}

static int64_t saving_of(struct track *track, const GArray *edits)
{
    if (!edits->len)
        return 0;
    g_autoptr(GArray) sorted = g_array_copy((GArray *)edits);
    g_array_sort(sorted, compare_edits);
    g_autoptr(GBytes) key = g_bytes_new(sorted->data, sorted->len * sizeof(struct site_edit));
    const int64_t *known = g_hash_table_lookup(track->savings, key);
    if (known)
        return *known;
    int64_t saving = baseline_of(track);
    saving -= simulate_edited(track, edits, &(struct run){.rests = track->rests});
    g_hash_table_insert(track->savings, g_steal_pointer(&key), g_memdup2(&saving, sizeof saving));
    return saving;
}

static void work(void *data)
{
    struct track *track = data;
    baseline_of(track);
    if (track->job)
        saving_of(track, track->job);
}

static struct track *take_track(struct replay *replay, enum scenario scenario)
{
    struct track *track = &replay->tracks[scenario];
    if (track->worker.thread)
        task_finish(&track->worker);
    g_clear_pointer(&track->job, g_array_unref);
    return track;
}

// Works ahead on the baseline, and on `edits` unless they are NULL. If no thread can be had, the
// work is done when it is asked for.
static void start_track(struct replay *replay, enum scenario scenario, const GArray *edits)
{
    struct track *track = take_track(replay, scenario);
    track->job = edits ? g_array_copy((GArray *)edits) : NULL;
    track->worker = (struct task){work, track};
    task_start(&track->worker, replay->program->step_count);
}

struct replay *replay_new(const struct program *program)
{
    struct replay *replay = g_new(struct replay, 1);
    replay->program = program;
    for (enum scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++)
        replay->tracks[scenario] = (struct track){
            program, scenario, .site_edits = g_new0(uint16_t, program->model->site_count),
            .edited_segments = g_new(uint8_t, program->segment_starts->len + 1),
            .savings = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                             (GDestroyNotify)g_bytes_unref, g_free)};
    if (program->model->has_gpu_records) {
        start_track(replay, SCENARIO_AS_TRACED, NULL);
        start_track(replay, SCENARIO_LIKELY, NULL);
    }
    return replay;
}

static void release_memory(struct replay *replay)
{
    for (enum scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++) {
        struct track *track = take_track(replay, scenario);
        g_clear_pointer(&track->simulator, simulator_free);
        g_clear_pointer(&track->rests, g_free);
    }
}

void replay_free(struct replay *replay)
{
    release_memory(replay);
    for (struct track *track = replay->tracks; track < replay->tracks + SCENARIO_COUNT; track++) {
        g_hash_table_unref(track->savings);
        g_free(track->site_edits);
        g_free(track->edited_segments);
    }
    g_free(replay);
}

int64_t replay_miss(struct replay *replay)
{
    return baseline_of(take_track(replay, SCENARIO_AS_TRACED)) - replay->program->traced_end;
}

int64_t replay_tracer_cost(struct replay *replay)
{
    return baseline_of(take_track(replay, SCENARIO_AS_TRACED)) -
           baseline_of(take_track(replay, SCENARIO_LIKELY));
}

int64_t replay_saving(struct replay *replay, const GArray *edits, enum scenario scenario)
{
    return saving_of(take_track(replay, scenario), edits);
}

void replay_start_saving(struct replay *replay, const GArray *edits, enum scenario scenario)
{
    start_track(replay, scenario, edits);
}

struct scheduled *replay_schedule(struct replay *replay, const GArray *edits)
{
    // The schedule is the analysis's peak in memory.
    release_memory(replay);
    malloc_trim(0);
    struct scheduled *schedule = g_new0(struct scheduled, replay->program->model->call_count + 1);
    prefer_huge_pages(schedule);
    simulate_edited(take_track(replay, SCENARIO_LIKELY), edits,
                    &(struct run){.schedule = schedule + replay->program->first_call});
    return schedule;
}

uint64_t replay_effort(struct replay *replay)
{
    return take_track(replay, SCENARIO_LIKELY)->effort;
}

uint64_t replay_size(const struct replay *replay)
{
    return replay->program->step_count;
}
