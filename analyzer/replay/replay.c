#include "analyzer/replay/replay.h"

#include <string.h>

#include "analyzer/model/pages.h"
#include "analyzer/model/parallel.h"
#include "analyzer/replay/simulator.h"

// What one replay at a time needs of its own.
struct runner {
    struct simulator *simulator; // made when needed
    uint16_t *site_edits;
    uint8_t *edited_segments;
};

// The replays of one scenario. Tracks share only the program, so they can run side by side.
struct track {
    const struct program *program;
    enum scenario scenario;
    struct runner runner;
    bool has_baseline;
    int64_t baseline_end;
    int64_t *rests;
    uint64_t effort;
    GHashTable *outcomes; // by edits, since a search asks for the same ones again
    struct task worker;   // owns the track until it is finished
    GArray *job;
};

struct outcome {
    int64_t end;
    // It is counted when the outcome is first asked for, so working ahead never changes a search.
    uint64_t uncounted_effort;
};

struct replay {
    const struct program *program;
    struct track tracks[SCENARIO_COUNT];
    struct runner spare;
};

static void runner_prepare(struct runner *runner, const struct program *program)
{
    if (!runner->simulator)
        *runner =
            (struct runner){simulator_new(program), g_new0(uint16_t, program->model->site_count),
                            g_new(uint8_t, program->segment_starts->len + 1)};
}

static void runner_clear(struct runner *runner)
{
    g_clear_pointer(&runner->simulator, simulator_free);
    g_clear_pointer(&runner->site_edits, g_free);
    g_clear_pointer(&runner->edited_segments, g_free);
}

static struct outcome simulate(const struct track *track, struct runner *runner, struct run *run)
{
    const struct program *program = track->program;
    run->scenario = track->scenario;
    int64_t end = simulator_run(runner->simulator, run);
    // Setting a run up takes time even where it skips everything.
    const struct model *model = program->model;
    return (struct outcome){end, run->steps_run + model->stream_count + model->thread_count +
                                     8 * model->context_count +
                                     program->segment_starts->len / 1024};
}

static int64_t baseline_of(struct track *track)
{
    uint32_t segments = track->program->segment_starts->len;
    if (!track->has_baseline) {
        track->has_baseline = true;
        if (segments > 1 && track->scenario != SCENARIO_AS_TRACED)
            track->rests = g_new(int64_t, segments + 1);
        runner_prepare(&track->runner, track->program);
        struct outcome outcome =
            simulate(track, &track->runner, &(struct run){.rests = track->rests});
        track->baseline_end = outcome.end;
        track->effort += outcome.uncounted_effort;
    }
    return track->baseline_end;
}

static void mark_segments(const struct program *program, const struct site *site, uint8_t *edited)
{
    const uint32_t *calls = program->model->site_calls + site->first_call;
    for (uint32_t i = 0; i < site->call_count; i++) {
        const struct step *step = program_step(program, calls[i]);
        if (step)
            edited[step->segment] = true;
    }
}

static struct outcome simulate_edited(const struct track *track, struct runner *runner,
                                      const GArray *edits, struct run *run)
{
    const struct program *program = track->program;
    const struct site_edit *list = (const void *)edits->data;
    for (uint32_t i = 0; i < edits->len; i++)
        if (list[i].site == NONE)
            run->global_edits |= list[i].edits;
    if (run->global_edits)
        run->rests = NULL;
    runner_prepare(runner, program);
    memset(runner->edited_segments, false, program->segment_starts->len);
    for (uint32_t i = 0; i < edits->len; i++) {
        if (list[i].site == NONE)
            continue;
        if (run->rests && !runner->site_edits[list[i].site])
            mark_segments(program, &program->model->sites[list[i].site], runner->edited_segments);
        runner->site_edits[list[i].site] |= list[i].edits;
    }
    run->site_edits = runner->site_edits;
    run->edited_segments = runner->edited_segments;
    struct outcome outcome = simulate(track, runner, run);
    for (uint32_t i = 0; i < edits->len; i++)
        if (list[i].site != NONE)
            runner->site_edits[list[i].site] = 0;
    outcome.uncounted_effort += edits->len;
    return outcome;
}

static int compare_edits(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct site_edit));
}

static GBytes *key_of(const GArray *edits)
{
    g_autoptr(GArray) sorted = g_array_copy((GArray *)edits);
    g_array_sort(sorted, compare_edits);
    return g_bytes_new(sorted->data, sorted->len * sizeof(struct site_edit));
}

static struct outcome *recall(const struct track *track, const GArray *edits)
{
    g_autoptr(GBytes) key = key_of(edits);
    return g_hash_table_lookup(track->outcomes, key);
}

// An edited replay, after its track's baseline. It only reads the track, so two may run at once.
struct trial {
    const struct track *track;
    struct runner *runner;
    const GArray *edits;
    struct outcome outcome;
};

static void run_trial(void *data)
{
    struct trial *trial = data;
    trial->outcome = simulate_edited(trial->track, trial->runner, trial->edits,
                                     &(struct run){.rests = trial->track->rests});
}

static struct outcome *remember(struct track *track, const struct trial *trial)
{
    struct outcome *outcome = g_memdup2(&trial->outcome, sizeof *outcome);
    g_hash_table_insert(track->outcomes, key_of(trial->edits), outcome);
    return outcome;
}

static int64_t saving_of(struct track *track, const GArray *edits)
{
    if (!edits->len)
        return 0;
    int64_t baseline_end = baseline_of(track);
    struct outcome *outcome = recall(track, edits);
    if (!outcome) {
        struct trial trial = {track, &track->runner, edits};
        run_trial(&trial);
        outcome = remember(track, &trial);
    }
    track->effort += outcome->uncounted_effort;
    outcome->uncounted_effort = 0;
    return baseline_end - outcome->end;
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
    struct replay *replay = g_new0(struct replay, 1);
    replay->program = program;
    for (enum scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++)
        replay->tracks[scenario] =
            (struct track){program, scenario,
                           .outcomes = g_hash_table_new_full(
                               g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free)};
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
        runner_clear(&track->runner);
        g_clear_pointer(&track->rests, g_free);
    }
    runner_clear(&replay->spare);
}

void replay_free(struct replay *replay)
{
    release_memory(replay);
    for (enum scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++)
        g_hash_table_unref(replay->tracks[scenario].outcomes);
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

void replay_prepare_pair(struct replay *replay, const GArray *first, const GArray *second)
{
    struct track *track = take_track(replay, SCENARIO_LIKELY);
    if (!first->len || recall(track, first) || recall(track, second))
        return;
    baseline_of(track);
    struct trial own = {track, &track->runner, first}, other = {track, &replay->spare, second};
    struct task task = {run_trial, &other};
    if (!task_start(&task, replay->program->step_count))
        return;
    run_trial(&own);
    task_finish(&task);
    remember(track, &own);
    remember(track, &other);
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
    struct track *track = take_track(replay, SCENARIO_LIKELY);
    simulate_edited(track, &track->runner, edits,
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
