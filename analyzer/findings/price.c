#include "analyzer/findings/price.h"

#include "analyzer/thresholds.h"

int64_t gain_between(struct replay *replay, const GArray *before, const GArray *after,
                     enum scenario scenario)
{
    int64_t gain = replay_saving(replay, after, scenario) - replay_saving(replay, before, scenario);
    return MAX(gain, 0);
}

// The work that a stream or a lane of a GPU has to get through.
struct burden {
    double whole, loops;
};

static void add_burden(struct burden *sum, struct burden work, double share)
{
    sum->whole += share * work.whole;
    sum->loops += share * work.loops;
}

// Copies count at their best rate. Work from before the analysed time may reach into it, and stays.
static struct action edited_work(const struct program *program, const struct edit_table *table,
                                 uint32_t index)
{
    const struct call *call = &program->model->calls[index];
    if (!program_step(program, index))
        return (struct action){.work = (float)(call->gpu_end - call->gpu_start),
                               .lane = LANE_NONE,
                               .stream = call->stream,
                               .is_work = true};
    uint32_t step = index - program->first_call;
    struct action action =
        action_of(program, step, call_role(call) == ROLE_COPY ? SCENARIO_BEST : SCENARIO_LIKELY);
    edit_table_apply(table, step, &action);
    return action;
}

// No schedule is shorter than its busiest stream, or than its fullest lane. Staged copies vary too
// much to count.
static struct spans gpu_need(const struct program *program, const GArray *edits)
{
    const struct model *model = program->model, *steady = &program->excerpt->loops->steady;
    size_t streams = (size_t)model->stream_count + program->added_streams->len,
           count = streams + (size_t)model->device_count * LANE_COUNT;
    g_autofree struct burden *burdens = g_new0(struct burden, count);
    struct edit_table *table = edit_table_new(program, edits);
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        int64_t start = call->gpu_start, end = call->gpu_end;
        if (!call_gives_work(call) || end <= start)
            continue;
        struct action action = edited_work(program, table, i);
        if (!action.is_work || action.staged)
            continue;
        double scale = excerpt_count(program->excerpt, call) * action.work / (double)(end - start);
        struct burden work = {scale * (double)model_in_scope(model, start, end),
                              scale * (double)model_in_scope(steady, start, end)};
        size_t device = model->contexts[call->context].device;
        add_burden(&burdens[action.stream], work, 1);
        if (action.lane != LANE_NONE)
            add_burden(&burdens[streams + device * LANE_COUNT + action.lane], work, action.share);
    }
    edit_table_free(table);
    struct burden most = {1, 1};
    for (size_t i = 0; i < count; i++)
        most =
            (struct burden){MAX(most.whole, burdens[i].whole), MAX(most.loops, burdens[i].loops)};
    return (struct spans){(int64_t)MIN(most.whole, (double)model->elapsed),
                          (int64_t)MIN(most.loops, (double)steady->elapsed)};
}

// How long the replay is after these savings. That can be less than the sums above, where a kernel
// may start before the last on its stream has ended.
static struct spans replayed_time(struct replay *replay, int64_t saving, int64_t loops_saving)
{
    const struct program *program = replay_program(replay);
    struct spans miss = replay_miss(replay), cost = replay_tracer_cost(replay);
    return (struct spans){
        MAX(program->traced_end - program->start + miss.whole - cost.whole - saving, 1),
        MAX(program->traced_loops + miss.loops - cost.loops - loops_saving, 1)};
}

// The search judges by the calls that were proposed; the figures are those of changing their lines.
struct saving price(struct replay *replay, const struct report *report, const GArray *before,
                    const GArray *after)
{
    const struct program *program = replay_program(replay);
    g_autoptr(GArray) wide_before = edits_widened(program, before);
    g_autoptr(GArray) wide_after = edits_widened(program, after);
    struct saving saving = {0, INT64_MAX, 0};
    replay_start_saving(replay, wide_after, SCENARIO_BEST);
    replay_start_saving(replay, wide_after, SCENARIO_WORST);
    struct spans need = gpu_need(program, wide_after);
    for (enum scenario scenario = SCENARIO_LIKELY; scenario <= SCENARIO_WORST; scenario++) {
        int64_t gain = gain_between(replay, wide_before, wide_after, scenario);
        saving.likely = scenario == SCENARIO_LIKELY ? gain : saving.likely;
        saving.low = MIN(saving.low, gain);
        saving.high = MAX(saving.high, gain);
    }
    int64_t earlier = replay_saving(replay, wide_before, SCENARIO_LIKELY), earlier_in_loops = 0;
    if (program->excerpt->loops->main) {
        g_autoptr(GArray) narrow_before = edits_narrowed(before);
        g_autoptr(GArray) narrow_after = edits_narrowed(after);
        earlier_in_loops = replay_loops_saving(replay, narrow_before);
        saving.in_loops = replay_loops_saving(replay, narrow_after) - earlier_in_loops;
    }
    struct spans left =
        replayed_time(replay, earlier + saving.likely, earlier_in_loops + saving.in_loops);

    // The high end is gained from a slower run than this one, and a replay also spans the time
    // between chosen ranges, so either may find more than this run has to give.
    int64_t room = MAX(report->untraced_ns - MAX(earlier, 0) - MIN(need.whole, left.whole), 0);
    saving.likely = MIN(saving.likely, room);
    // A gain in the loops is the difference of two times, and is no more exact than they are.
    int64_t base = saving.in_loops > 0 ? report->loops_untraced_ns - earlier_in_loops : 0;
    saving.low = CLAMP(saving.low - (int64_t)(REPLAY_PRECISION * (double)MAX(saving.low, base)), 0,
                       saving.likely);
    saving.high =
        MIN(saving.high + (int64_t)(REPLAY_PRECISION * (double)MAX(saving.high, base)), room);
    saving.out_of_reach =
        MIN(MAX(earlier_in_loops, 0) + MIN(need.loops, left.loops), report->loops_untraced_ns);
    room = MIN(saving.likely, report->loops_untraced_ns - saving.out_of_reach);
    saving.in_loops = CLAMP(saving.in_loops, 0, room);
    return saving;
}

struct saving price_of_part(struct saving whole, int64_t likely, int64_t in_loops)
{
    likely = MIN(likely, whole.high);
    double share = (double)likely / (double)MAX(whole.likely, 1);
    return (struct saving){likely, MIN((int64_t)(share * (double)whole.low), likely),
                           CLAMP((int64_t)(share * (double)whole.high), likely, whole.high),
                           MIN(in_loops, likely), whole.out_of_reach};
}
