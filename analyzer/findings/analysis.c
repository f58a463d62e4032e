#include "analyzer/findings/analysis.h"

#include <math.h>

#include "analyzer/base/parallel.h"
#include "analyzer/causes/find.h"
#include "analyzer/findings/combine.h"
#include "analyzer/findings/overview.h"
#include "analyzer/findings/supersede.h"
#include "analyzer/memory/memory.h"
#include "analyzer/replay/prepare.h"
#include "analyzer/thresholds.h"

// The run in a form that can be replayed.
struct rerun {
    struct excerpt *excerpt;
    struct memory *memory;
    struct program *program;
    struct replay *replay;
};

struct analysis {
    struct model *model;
    struct loops *loops;
    struct rerun rerun;
    struct listing listing;
    struct report *report;
};

static struct rerun rerun_new(const struct analysis *analysis, bool folded)
{
    struct rerun rerun = {excerpt_new(analysis->model, analysis->loops, folded)};
    rerun.memory = memory_new(rerun.excerpt);
    rerun.program = program_new(rerun.excerpt, rerun.memory);
    rerun.replay = replay_new(rerun.program);
    return rerun;
}

static void rerun_clear(struct rerun *rerun)
{
    replay_free(rerun->replay);
    program_free(rerun->program);
    memory_free(rerun->memory);
    excerpt_free(rerun->excerpt);
}

// Who asks for a time that is mostly loop means all of it.
static bool judges_loops_apart(const struct analysis *analysis)
{
    return analysis->loops->main &&
           !(analysis->model->explicit_scope && loops_fill_scope(analysis->loops, analysis->model));
}

struct miss {
    int64_t ns, of;
    bool too_large;
};

// A long start-up that replays exactly must not vouch for a loop that does not.
static struct miss find_miss(const struct analysis *analysis)
{
    struct spans spans = replay_miss(analysis->rerun.replay);
    struct miss miss = judges_loops_apart(analysis) && !analysis->model->explicit_scope
                           ? (struct miss){spans.loops, analysis->rerun.program->traced_loops}
                           : (struct miss){spans.whole, analysis->model->elapsed};
    miss.too_large = fabs((double)miss.ns) > MOST_REPLAY_ERROR * (double)miss.of &&
                     llabs(miss.ns) > HARMLESS_MISS;
    return miss;
}

// A replay's span may hold time between windows or loops, of whose cost only a share is theirs.
static int64_t without_tracer(int64_t elapsed, int64_t cost, int64_t span)
{
    return elapsed - CLAMP((int64_t)((double)cost * (double)elapsed / (double)MAX(span, elapsed)),
                           0, elapsed - 1);
}

static void take_out_tracer_cost(const struct analysis *analysis)
{
    const struct program *program = analysis->rerun.program;
    struct report *report = analysis->report;
    struct spans cost = replay_tracer_cost(analysis->rerun.replay);
    report->untraced_ns =
        without_tracer(report->elapsed_ns, cost.whole, program->traced_end - program->start);
    if (!analysis->loops->main)
        return;
    int64_t loops = without_tracer(report->steady.elapsed_ns, MIN(cost.loops, cost.whole),
                                   program->traced_loops);
    report->loops_untraced_ns = MIN(loops, report->untraced_ns);
}

static void check_replay(const struct analysis *analysis)
{
    const struct model *model = analysis->model;
    const struct program *program = analysis->rerun.program;
    struct report *report = analysis->report;
    if (!model->has_gpu_records) {
        report->withheld = "savings cannot be told without GPU records.";
        return;
    }
    if (!model->elapsed)
        return;
    struct miss miss = find_miss(analysis);
    double calls = 0, outstanding = 0;
    for (uint32_t i = 0; i < program->step_count; i++) {
        double count = excerpt_count(program->excerpt, &program->calls[i]);
        calls += count;
        outstanding +=
            (program->calls[i].marks & MARK_OUTSTANDING) && program->steps[i].zone ? count : 0;
    }
    report->replay_error =
        fabs((double)replay_miss(analysis->rerun.replay).whole) / (double)model->elapsed;
    take_out_tracer_cost(analysis);
    if (outstanding > calls * MOST_REPLAY_ERROR && outstanding > 1)
        report->withheld =
            report_format(report, "%s calls have no GPU record, so the run cannot be replayed.",
                          COUNT((uint64_t)llround(outstanding)));
    else if (miss.too_large)
        report->withheld = report_format(
            report,
            "a replay of the unchanged run comes out %s (%s) too %s, so something that cctrace does not model set its pace, such as another process on the GPU.",
            DURATION(llabs(miss.ns)), SHARE(llabs(miss.ns), miss.of),
            miss.ns > 0 ? "long" : "short");
}

static GPtrArray *propose_fixes(const struct analysis *analysis)
{
    const struct model *model = analysis->model;
    GPtrArray *proposals = causes_find(analysis->rerun.program, judges_loops_apart(analysis));
    supersede_proposals(analysis->rerun.program->model, proposals);
    if (!model->explicit_scope)
        demote_one_offs(proposals, analysis->loops->main
                                       ? 0
                                       : (int64_t)(ONE_OFF_SHARE * (double)model->elapsed));
    combine_proposals(proposals);
    return proposals;
}

// If a sample of the loops does not replay as the run went, the whole of them still may.
static GPtrArray *prepare_replay(struct analysis *analysis)
{
    analysis->rerun = rerun_new(analysis, true);
    if (analysis->rerun.excerpt->folding && analysis->model->has_gpu_records &&
        find_miss(analysis).too_large) {
        rerun_clear(&analysis->rerun);
        analysis->rerun = rerun_new(analysis, false);
    }
    // Meanwhile the unedited replays of a long trace run on other cores.
    return propose_fixes(analysis);
}

static void split_whole_time(void *data)
{
    struct analysis *analysis = data;
    overview_times(analysis->report, analysis->model, &analysis->report->whole);
    overview_tops(analysis->report, analysis->model, &analysis->report->whole);
}

static void split_loops_time(void *data)
{
    struct analysis *analysis = data;
    overview_loops(analysis->report, analysis->model, analysis->loops);
}

static void progress(const struct analysis_options *options, double done)
{
    if (options->model.progress)
        options->model.progress("replaying", done);
}

struct analysis *analysis_run(const char *path, const struct analysis_options *options,
                              GError **error)
{
    struct model *model = model_load(path, &options->model, error);
    if (!model)
        return NULL;
    struct analysis *analysis = g_new(struct analysis, 1);
    struct report *report = report_new();
    *analysis = (struct analysis){model, .report = report};
    report->elapsed_ns = report->untraced_ns = model->elapsed;
    progress(options, 0);

    // While either of these runs, nothing else touches the report.
    struct task whole = {split_whole_time, analysis}, loops = {split_loops_time, analysis};
    task_start(&whole, model->call_count);
    analysis->loops = loops_find(model);
    task_finish(&whole);
    task_start(&loops, model->call_count);
    GPtrArray *proposals = prepare_replay(analysis);
    task_finish(&loops);

    check_replay(analysis);
    progress(options, 0.3);
    listing_make(&analysis->listing, analysis->rerun.replay, proposals, report, &options->listing);
    progress(options, 0.9);
    overview_picture(report, analysis->rerun.excerpt, analysis->listing.schedule);
    g_clear_pointer(&analysis->listing.schedule, g_free);
    overview_trace(report, model, &options->model.scope);
    report->fit_to_judge &= !analysis->listing.fell_short;
    overview_verdict(report, model, analysis->loops);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (analysis)
        report_free(analysis_into_report(analysis));
}

struct report *analysis_into_report(struct analysis *analysis)
{
    struct report *report = analysis->report;
    listing_clear(&analysis->listing);
    rerun_clear(&analysis->rerun);
    loops_free(analysis->loops);
    model_free(analysis->model);
    g_free(analysis);
    return report;
}

const struct model *analysis_model(const struct analysis *analysis)
{
    return analysis->model;
}

const struct program *analysis_program(const struct analysis *analysis)
{
    return analysis->rerun.program;
}

const struct report *analysis_report(const struct analysis *analysis)
{
    return analysis->report;
}

struct scheduled *analysis_predict(const struct analysis *analysis)
{
    if (!analysis->report->plan->len)
        return NULL;
    bool folded = analysis->rerun.excerpt->folding;
    struct rerun whole = folded ? rerun_new(analysis, false) : analysis->rerun;
    g_autoptr(GArray) edits = edits_widened(whole.program, analysis->listing.plan.edits);
    struct scheduled *schedule = replay_schedule(whole.replay, edits);
    if (folded)
        rerun_clear(&whole);
    return schedule;
}

// A call that stands for others brings in all from its stack.
GArray *analysis_finding_calls(const struct analysis *analysis, const GArray *ids)
{
    const struct model *model = analysis->model;
    const struct excerpt *excerpt = analysis->rerun.excerpt;
    GArray *calls = g_array_new(false, false, sizeof(uint32_t));
    g_autofree bool *sources = g_new0(bool, model->source_count);
    bool any_source = false;
    for (guint i = 0; i < ids->len; i++) {
        const struct proposal *proposal =
            analysis->listing.listed->pdata[g_array_index(ids, int, i) - 1];
        for (guint j = 0; j < proposal->tally.calls->len; j++) {
            uint32_t index = g_array_index(proposal->tally.calls, uint32_t, j),
                     original = excerpt_original(excerpt, index);
            if (excerpt_count(excerpt, &excerpt->model->calls[index]) > 1)
                any_source = sources[model->calls[original].source] = true;
            g_array_append_val(calls, original);
        }
    }
    guint kept = 0;
    for (guint i = 0; i < calls->len; i++)
        if (!sources[model->calls[g_array_index(calls, uint32_t, i)].source])
            g_array_index(calls, uint32_t, kept++) = g_array_index(calls, uint32_t, i);
    g_array_set_size(calls, kept);
    for (uint32_t i = 0; any_source && i < model->call_count; i++)
        if (sources[model->calls[i].source] && (model->calls[i].marks & MARK_IN_SCOPE))
            g_array_append_val(calls, i);
    return calls;
}
