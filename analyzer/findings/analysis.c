#include "analyzer/findings/analysis.h"

#include <math.h>

#include "analyzer/findings/combine.h"
#include "analyzer/findings/describe.h"
#include "analyzer/findings/overview.h"
#include "analyzer/findings/plan.h"
#include "analyzer/model/heap.h"
#include "analyzer/model/parallel.h"
#include "analyzer/model/units.h"
#include "analyzer/rules/rules.h"

// A finding is worth at least 2% of the analysed time, and 1 ms.
enum {
    WORTHWHILE_SHARE = 50,
    NEGLIGIBLE_SHARE = 1000,
    HABIT_FACTOR = 4,
    MOST_NOTES = 4
};
#define LEAST_WORTHWHILE MS
#define MOST_REPLAY_ERROR 0.05

struct analysis {
    const struct analysis_options *options; // only while it runs
    struct model *model;
    struct program *program;
    struct replay *replay;
    GPtrArray *proposals;
    GPtrArray *listed; // the proposal behind each finding
    struct plan plan;
    bool search_fell_short; // there is time to gain, and no warning says where
    struct report *report;
};

static void progress(const struct analysis *analysis, double done)
{
    if (analysis->options->model.progress)
        analysis->options->model.progress("replaying", done);
}

static void check_replay(struct analysis *analysis)
{
    const struct model *model = analysis->model;
    struct report *report = analysis->report;
    if (!model->has_gpu_records) {
        report->withheld = "savings cannot be told without GPU records.";
        return;
    }
    if (!model->elapsed)
        return;
    int64_t miss = replay_miss(analysis->replay), outstanding = 0;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++)
        outstanding += (call->marks & MARK_OUTSTANDING) && (call->marks & MARK_IN_SCOPE);
    report->replay_error = fabs((double)miss) / (double)model->elapsed;
    // The span may hold time between windows, of whose tracing cost only a share is theirs.
    double share =
        (double)model->elapsed /
        (double)MAX(analysis->program->traced_end - analysis->program->start, model->elapsed);
    report->untraced_ns -= CLAMP((int64_t)(share * (double)replay_tracer_cost(analysis->replay)), 0,
                                 model->elapsed - 1);
    if (outstanding > analysis->program->step_count * MOST_REPLAY_ERROR && outstanding > 1)
        report->withheld =
            report_format(report, "%s launches have no GPU record, so the run cannot be replayed.",
                          COUNT(outstanding));
    else if (report->replay_error > MOST_REPLAY_ERROR && llabs(miss) > LEAST_WORTHWHILE / 2)
        report->withheld = report_format(
            report,
            "a replay of the unchanged run comes out %s (%s) too %s, so something that cctrace does not model set its pace, such as another process on the GPU.",
            DURATION(llabs(miss)), SHARE(llabs(miss), model->elapsed), miss > 0 ? "long" : "short");
}

static int64_t threshold_of(const struct analysis *analysis)
{
    return MAX(analysis->report->untraced_ns / WORTHWHILE_SHARE, LEAST_WORTHWHILE);
}

// Drops the proposal if the user has suppressed it.
static bool suppress(struct analysis *analysis, const struct proposal *proposal)
{
    const struct analysis_options *options = analysis->options;
    if (!options->is_suppressed)
        return false;
    struct report *scratch = report_new();
    bool suppressed = options->is_suppressed(
        describe_proposal(scratch, analysis->model, proposal, SEVERITY_WARNING),
        options->suppression_data);
    report_free(scratch);
    if (suppressed) {
        analysis->report->suppressed++;
        g_ptr_array_remove(analysis->proposals, (void *)proposal);
    }
    return suppressed;
}

static struct finding *list(struct analysis *analysis, const struct proposal *proposal,
                            enum severity severity)
{
    g_ptr_array_add(analysis->listed, (void *)proposal);
    return describe_proposal(analysis->report, analysis->model, proposal, severity);
}

// A site that has a warning is spoken for.
static struct finding *finding_at(const struct analysis *analysis, const struct proposal *proposal)
{
    for (guint i = 0; i < analysis->listed->len && !proposal->stands_alone; i++) {
        const struct proposal *other = analysis->listed->pdata[i];
        if (other->site == proposal->site && !other->stands_alone)
            return analysis->report->findings->pdata[i];
    }
    return NULL;
}

// Compiling is start-up work too, but plainly needless, so it is a warning that comes last.
static void make_plan(struct analysis *analysis, struct plan *plan, enum certainty certainty,
                      const struct plan *earlier)
{
    for (bool again = true; again;) {
        plan_clear(plan);
        plan_init(plan, analysis->replay, threshold_of(analysis), earlier);
        for (int late = 0; late <= 1; late++) {
            g_autoptr(GPtrArray) chosen = g_ptr_array_new();
            for (guint i = 0; i < analysis->proposals->len; i++) {
                const struct proposal *proposal = analysis->proposals->pdata[i];
                if (proposal->certainty == certainty &&
                    (proposal->cause == CAUSE_JIT_COMPILE) == late)
                    g_ptr_array_add(chosen, (void *)proposal);
            }
            plan_extend(plan, chosen);
        }
        again = false;
        for (guint i = 0; i < plan->priced->len; i++)
            again |= suppress(analysis, g_array_index(plan->priced, struct priced, i).proposal);
    }
}

// Ties the findings of a plan to each other. `findings` runs beside plan->priced, with NULL for
// those that were not listed.
static void link_findings(const struct plan *plan, struct finding *const *findings)
{
    const struct priced *priced = (const void *)plan->priced->data;
    for (guint i = 0; i < plan->priced->len; i++)
        for (guint j = 0; findings[i] && j < plan->priced->len; j++) {
            if (i == j || !findings[j] || priced[j].step < 0)
                continue;
            if (priced[i].shared && priced[j].step == priced[i].step)
                g_array_append_val(findings[i]->together_with, findings[j]->id);
            else if (priced[i].follows && priced[j].step < priced[i].step)
                g_array_append_val(findings[i]->after, findings[j]->id);
        }
}

// Returns how many were left out.
static unsigned list_plan(struct analysis *analysis, const struct plan *plan,
                          enum severity severity)
{
    struct report *report = analysis->report;
    g_autofree struct finding **findings = g_new0(struct finding *, plan->priced->len);
    unsigned left_out = 0, warnings = report->findings->len;
    for (guint i = 0; i < plan->priced->len; i++) {
        const struct priced *priced = &g_array_index(plan->priced, struct priced, i);
        struct finding *same_site = finding_at(analysis, priced->proposal);
        if (same_site && priced->proposal->assumes) {
            g_ptr_array_add(
                same_site->evidence,
                (void *)report_format(report, "Not waiting here at all could save %s more, if %s",
                                      DURATION(priced->saving.likely), priced->proposal->assumes));
        } else if (severity == SEVERITY_NOTE && report->findings->len - warnings >= MOST_NOTES) {
            left_out++;
        } else {
            findings[i] = list(analysis, priced->proposal, severity);
            findings[i]->priced = true;
            findings[i]->saving = priced->saving;
            for (guint j = 0; severity == SEVERITY_NOTE && j < report->plan->len; j++) {
                const GArray *ids = g_array_index(report->plan, struct plan_step, j).findings;
                g_array_append_vals(findings[i]->after, ids->data, ids->len);
            }
        }
    }
    link_findings(plan, findings);
    for (guint step = 0; severity == SEVERITY_WARNING && step < plan->steps->len; step++) {
        struct plan_step *listed = report_add_step(report);
        listed->saving = g_array_index(plan->steps, struct saving, step);
        for (guint i = 0; i < plan->priced->len; i++)
            if (g_array_index(plan->priced, struct priced, i).step == (int)step && findings[i])
                g_array_append_val(listed->findings, findings[i]->id);
    }
    return left_out;
}

// A habit, such as a wait after every launch, may cost much in all and little at any one line.
static void plan_for_a_habit(struct analysis *analysis, struct plan *plan)
{
    if (plan->priced->len || !plan->minor ||
        plan_minor_saving(plan) < HABIT_FACTOR * plan->threshold)
        return;
    for (guint i = analysis->proposals->len; i-- > 0;) {
        const struct proposal *proposal = analysis->proposals->pdata[i];
        if (proposal->certainty == CERTAINTY_SURE)
            suppress(analysis, proposal);
    }
    if (gather_alike(analysis->proposals) || analysis->report->suppressed)
        make_plan(analysis, plan, CERTAINTY_SURE, NULL);
}

static void list_priced(struct analysis *analysis)
{
    struct report *report = analysis->report;
    struct plan *plan = &analysis->plan, notes = {0};
    // The search keeps only one core busy, and its results will need ranges.
    replay_start_saving(analysis->replay, NULL, SCENARIO_BEST);
    replay_start_saving(analysis->replay, NULL, SCENARIO_WORST);
    make_plan(analysis, plan, CERTAINTY_SURE, NULL);
    plan_for_a_habit(analysis, plan);
    list_plan(analysis, plan, SEVERITY_WARNING);
    progress(analysis, 0.7);
    make_plan(analysis, &notes, CERTAINTY_CONDITIONAL, plan);
    unsigned left_out = list_plan(analysis, &notes, SEVERITY_NOTE);
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t minor_saving = plan->minor ? plan_minor_saving(plan) : 0;
    if (minor_saving > report->untraced_ns / NEGLIGIBLE_SHARE)
        g_string_printf(text, "%s other place%s could be changed, to save %s in all.",
                        COUNT(plan->minor), PLURAL(plan->minor), DURATION(minor_saving));
    else if (plan->minor)
        g_string_printf(text, "Changing %s other place%s would save next to nothing.",
                        COUNT(plan->minor), PLURAL(plan->minor));
    if (left_out)
        g_string_append_printf(text, " %u lesser note%s left out.", left_out,
                               left_out == 1 ? " is" : "s are");
    analysis->search_fell_short =
        plan->unpriced && !plan->steps->len && plan_minor_saving(plan) >= plan->threshold;
    if (plan->unpriced + notes.unpriced)
        g_string_append_printf(
            text,
            " The trace is too long to price %s of the lesser suspects one by one; narrow it with --range, --from or --to.",
            COUNT(plan->unpriced + notes.unpriced));
    report->minor = text->len ? report_keep(report, g_strchug(text->str)) : NULL;
    plan_clear(&notes);
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE((*(struct proposal *const *)right)->weight,
                   (*(struct proposal *const *)left)->weight);
}

// With no replay, only waits that visibly keep streams apart are warnings.
static void list_unpriced(struct analysis *analysis)
{
    g_ptr_array_sort(analysis->proposals, compare_weights);
    for (enum severity severity = SEVERITY_WARNING; severity <= SEVERITY_NOTE; severity++) {
        guint before = analysis->listed->len;
        for (guint i = 0; i < analysis->proposals->len; i++) {
            const struct proposal *proposal = analysis->proposals->pdata[i];
            bool warns = proposal->certainty == CERTAINTY_SURE && proposal->evident;
            if (proposal->certainty == CERTAINTY_INFORMATION ||
                proposal->weight < threshold_of(analysis) ||
                warns != (severity == SEVERITY_WARNING) || finding_at(analysis, proposal) ||
                (!warns && analysis->listed->len - before >= MOST_NOTES))
                continue;
            if (suppress(analysis, proposal))
                i--;
            else
                list(analysis, proposal, severity);
        }
    }
}

static void list_information(struct analysis *analysis)
{
    for (guint i = 0; i < analysis->proposals->len; i++) {
        const struct proposal *proposal = analysis->proposals->pdata[i];
        if (proposal->certainty != CERTAINTY_INFORMATION)
            continue;
        if (suppress(analysis, proposal))
            i--;
        else
            list(analysis, proposal, SEVERITY_NOTE);
    }
}

static void split_times(void *data)
{
    struct analysis *analysis = data;
    overview_times(analysis->report, analysis->model);
}

struct analysis *analysis_run(const char *path, const struct analysis_options *options,
                              GError **error)
{
    struct model *model = model_load(path, &options->model, error);
    if (!model)
        return NULL;
    struct analysis *analysis = g_new(struct analysis, 1);
    *analysis =
        (struct analysis){options, model, .listed = g_ptr_array_new(), .report = report_new()};
    progress(analysis, 0);
    struct task timing = {split_times, analysis};
    task_start(&timing, model->call_count);
    analysis->program = program_new(model);
    task_finish(&timing);
    analysis->replay = replay_new(analysis->program);
    // Meanwhile the unedited replays of a long trace run on other cores.
    analysis->proposals = rules_propose(analysis->program);
    check_replay(analysis);
    progress(analysis, 0.3);
    if (!model->explicit_scope)
        demote_start_up(model, analysis->proposals);
    combine_proposals(model, analysis->proposals);
    if (analysis->report->withheld)
        list_unpriced(analysis);
    else
        list_priced(analysis);
    list_information(analysis);
    progress(analysis, 0.9);

    g_autofree struct scheduled *fixed = analysis_predict(analysis);
    overview_picture(analysis->report, model, fixed);
    overview_trace(analysis->report, model, &options->model.scope);
    analysis->report->fit_to_judge &= !analysis->search_fell_short;
    overview_verdict(analysis->report, model);
    analysis->options = NULL;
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
    plan_clear(&analysis->plan);
    g_ptr_array_unref(analysis->listed);
    g_ptr_array_unref(analysis->proposals);
    replay_free(analysis->replay);
    program_free(analysis->program);
    model_free(analysis->model);
    g_free(analysis);
    return report;
}

const struct model *analysis_model(const struct analysis *analysis)
{
    return analysis->model;
}

const struct report *analysis_report(const struct analysis *analysis)
{
    return analysis->report;
}

struct scheduled *analysis_predict(const struct analysis *analysis)
{
    return analysis->report->plan->len ? replay_schedule(analysis->replay, analysis->plan.edits)
                                       : NULL;
}

GArray *analysis_finding_calls(const struct analysis *analysis, const struct finding *finding)
{
    const struct proposal *proposal = analysis->listed->pdata[finding->id - 1];
    return g_array_copy(proposal->tally.calls);
}
