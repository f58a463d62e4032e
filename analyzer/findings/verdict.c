// The report's opening, in plain words. It speaks of the loops that matter, if there are any.
#include "analyzer/findings/limits.h"
#include "analyzer/findings/overview.h"
#include "analyzer/thresholds.h"

struct judging {
    struct report *report;
    const struct model *model;
    const struct loops *loops;
    const struct breakdown *time;
    const char *whole; // "the loop"
    const struct finding *first_warning;
};

static char *tell_host_code(const struct judging *judging, int64_t idle)
{
    const GArray *gaps = judging->time->host_gaps;
    const struct host_gap *gap = gaps->len ? (const void *)gaps->data : NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "the GPU waited for host code for %s of %s (%s)",
                    SHARE(idle, judging->time->elapsed_ns), judging->whole, DURATION(idle));
    const GArray *functions = judging->time->host_functions;
    const struct host_code *code = functions->len ? (const void *)functions->data : NULL;
    g_autofree char *function = code ? host_code_describe(code) : NULL;
    if (code && exceeds(code->ns, NOTABLE_SHARE, idle))
        g_string_append_printf(text, ", %s of it in %s",
                               code->ns > idle - idle / 20 ? "all" : DURATION(code->ns), function);
    else if (gap && exceeds(gap->ns, NOTABLE_SHARE, idle) && gap->ends_differ)
        g_string_append_printf(text, ", %s of it between %s and %s",
                               gap->ns > idle - idle / 20 ? "all" : DURATION(gap->ns),
                               gap->after.description, gap->before.description);
    return g_string_free(text, false);
}

static char *tell_calls(const struct judging *judging, int64_t idle)
{
    const struct call_time *costliest = &judging->time->costliest_call;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "the GPU was idle for %s of %s (%s) while the host was in CUDA calls",
                    SHARE(idle, judging->time->elapsed_ns), judging->whole, DURATION(idle));
    if (exceeds(costliest->ns, NOTABLE_SHARE, idle))
        g_string_append_printf(text, ". The costliest was %s (%s in all), at %s", costliest->name,
                               DURATION(costliest->ns), costliest->site.description);
    return g_string_free(text, false);
}

static char *tell_copies(const struct judging *judging, int64_t copying)
{
    const GArray *copies = judging->time->top_copies;
    const struct copy_time *top = copies->len ? (const void *)copies->data : NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "the GPU only copied or filled memory for %s of %s (%s)",
                    SHARE(copying, judging->time->elapsed_ns), judging->whole, DURATION(copying));
    bool has_top = top && exceeds(top->ns, NOTABLE_SHARE, copying);
    if (has_top && place_names(&top->site, top->name))
        g_string_append_printf(text, "; the longest is %s", top->site.description);
    else if (has_top)
        g_string_append_printf(text, "; the longest is the %s at %s", top->name,
                               top->site.description);
    return g_string_free(text, false);
}

// Time in which no kernel ran.
struct loss {
    int64_t ns;
    char *(*tell)(const struct judging *judging, int64_t ns);
};

static struct loss largest_idleness(const struct breakdown *time)
{
    const struct loss losses[] = {{time->times[PART_HOST_CODE], tell_host_code},
                                  {time->times[PART_IN_CALLS], tell_calls},
                                  {time->gpu_busy_ns - time->kernels_ns, tell_copies}};
    struct loss largest = losses[0];
    for (size_t i = 1; i < G_N_ELEMENTS(losses); i++)
        largest = losses[i].ns > largest.ns ? losses[i] : largest;
    return largest;
}

static void explain_idleness(struct report *report, struct loss idle)
{
    if (idle.tell == tell_calls)
        limits_round_trips(report);
    else if (idle.tell == tell_host_code)
        limits_set_up(report);
}

static int64_t loss_in(const struct report *report, const struct finding *finding)
{
    struct saving saving = finding->first_alike ? finding->alike_saving : finding->saving;
    if (finding->minor || (report->loop_count && !finding->in_loops))
        return 0;
    return finding->priced ? report_saving_in_focus(report, saving) : finding->at_stake_ns;
}

// A note's figure comes on top of the warnings', and the first of those is the best step. What is
// only at stake gives way to a large saving that is known.
static bool outranks(const struct judging *judging, const struct finding *note,
                     const struct finding *top)
{
    int64_t loss = top ? loss_in(judging->report, top) : 0;
    bool is_known = top && top->priced &&
                    (exceeds(loss, NOTABLE_SHARE, judging->time->elapsed_ns) ||
                     (top == judging->first_warning && top->saving.likely > note->at_stake_ns));
    bool both_priced_notes = top && top->priced && note->priced && top->severity == SEVERITY_NOTE;
    return note->severity == SEVERITY_NOTE &&
           cause_credit(note->cause, both_priced_notes, loss_in(judging->report, note)) >
               (top ? cause_credit(top->cause, both_priced_notes, loss) : 0) &&
           (note->priced || !is_known);
}

// Returns how much of the time the findings could win.
static int64_t say_largest_loss(const struct judging *judging)
{
    struct report *report = judging->report;
    const struct finding *top = judging->first_warning;
    for (guint i = 0; i < report->findings->len; i++)
        if (outranks(judging, report->findings->pdata[i], top))
            top = report->findings->pdata[i];
    // A finding that wins back much of the idle time is the reason for it.
    struct loss idle = largest_idleness(judging->time);
    int64_t explained = MAX(top ? loss_in(report, top) : 0,
                            report_saving_in_focus(report, report_whole_saving(report)));
    bool is_idle =
        exceeds(idle.ns, NOTABLE_SHARE, judging->time->elapsed_ns) && !(report->withheld && top);
    g_autofree char *idleness = is_idle ? idle.tell(judging, idle.ns) : NULL;
    if (!top && limits_brief_work(report, judging->model, judging->loops))
        return idle.ns;
    // Savings come off the untraced time, so the tracer's part of the calls is not theirs to win.
    int64_t tracing = top && idle.tell == tell_calls
                          ? judging->time->elapsed_ns - report_focus_untraced(report)
                          : 0;
    if (is_idle && 2 * explained < idle.ns - tracing) {
        SAY(report, "The largest loss: %s.%s", idleness,
            idle.tell == tell_calls && tracing_slows(judging->time)
                ? " An unknown part of that is the cost of tracing."
                : "");
    } else if (top) {
        report->largest_loss = top->id;
        SAY(report, "The largest loss: %s, at %s%s.", top->title, top->site.description,
            top->severity == SEVERITY_WARNING ? "" : " (a note: no fix for it is certain)");
        if (is_idle && idle.ns - tracing - explained > explained / 2)
            SAY(report, "As it ran, %s.", idleness);
    }
    if (is_idle && !(top && report->largest_loss && top->severity == SEVERITY_WARNING))
        explain_idleness(report, idle);
    const struct finding *warning = judging->first_warning;
    if (warning && warning->id != report->largest_loss)
        SAY(report, "The first thing to fix: %s, at %s.", warning->title,
            warning->site.description);
    return explained;
}

static const char *verdict_of_causes(const struct report *report)
{
    for (guint i = 0; i < report->findings->len; i++) {
        const struct finding *finding = report->findings->pdata[i];
        if (cause_types[finding->cause]->verdict)
            return cause_types[finding->cause]->verdict;
    }
    return NULL;
}

static void judge_overlap(const struct judging *judging)
{
    struct report *report = judging->report;
    const struct breakdown *time = judging->time;
    bool warned = judging->first_warning, several = time->working_streams > 1;
    if (verdict_of_causes(report))
        SAY(report, "%s", verdict_of_causes(report));
    else if (several && exceeds(time->overlapped_ns, NOTABLE_SHARE, time->gpu_busy_ns))
        SAY(report, "Your %u streams did overlap, for %s of the GPU's busy time%s.",
            time->working_streams, SHARE(time->overlapped_ns, time->gpu_busy_ns),
            warned ? ", but there is still time to gain" : "");
    else if (several && warned && time->mean_share < FULL_GPU_SHARE &&
             time->kernel_sum_ns > time->gpu_busy_ns / 2)
        SAY(report,
            "The kernels are too small to fill the GPU (they take %s of it), yet they ran in turn.",
            time->mean_share < 0.001 ? "under 0.1%" : SHARE(time->mean_share, 1));
    // A framework chooses its own streams.
    else if (several && !warned && !(report->largest_loss && report->script))
        SAY(report,
            "Your %u streams mostly ran in turn, but cctrace found no call between them that is safe to remove.",
            time->working_streams);
    else if (!several && !warned && exceeds(time->kernels_ns, BUSY_SHARE, time->elapsed_ns))
        SAY(report,
            "The GPU was busy for %s of %s on one stream, so the host's waits cost next to nothing.",
            SHARE(time->gpu_busy_ns, time->elapsed_ns), judging->whole);
}

static void judge_threads(struct report *report, const struct breakdown *time)
{
    if (time->launching_threads > 1 && time->on_per_thread == time->launching_threads &&
        !time->on_legacy)
        SAY(report, "All %u threads that launch kernels did so on per-thread default streams.",
            time->launching_threads);
    else if (time->launching_threads > 1 && time->on_per_thread)
        SAY(report,
            "%u of the %u threads that launch kernels did so on per-thread default streams, and %u on the legacy one.",
            time->on_per_thread, time->launching_threads, time->on_legacy);
}

void overview_bug(struct report *report)
{
    const struct finding *first = report->findings->len ? report->findings->pdata[0] : NULL;
    if (first && finding_is_bug(first))
        SAY(report, "The results may be wrong: %s, at %s.", first->title, first->site.description);
}

void overview_verdict(struct report *report, const struct model *model, const struct loops *loops)
{
    const struct breakdown *time = report_focus(report);
    struct judging judging = {report, model, loops, time, report_focus_name(report)};
    for (guint i = 0; i < report->findings->len && !judging.first_warning; i++) {
        const struct finding *finding = report->findings->pdata[i];
        if (!finding_is_bug(finding) && finding->severity == SEVERITY_WARNING)
            judging.first_warning = finding;
    }
    overview_bug(report);
    if (report->failure)
        SAY(report, "%s", report->failure);
    if (exceeds(time->times[PART_UNKNOWN], NOTABLE_SHARE, time->elapsed_ns))
        SAY(report, "What the GPU did in %s of %s is unknown, since its records are missing.",
            SHARE(time->times[PART_UNKNOWN], time->elapsed_ns), judging.whole);
    int64_t loss = report->failure && !time->kernels_ns ? 0 : say_largest_loss(&judging);
    limits_outside_loops(report);
    if (time->gpu_busy_ns) {
        judge_overlap(&judging);
        limits_kernels(report, loss);
        if (!report->verdict->len)
            SAY(report, "The GPU was busy for %s of %s, and no one thing kept it idle for long.",
                SHARE(time->gpu_busy_ns, time->elapsed_ns), judging.whole);
    } else if (report->host_only && model->elapsed)
        SAY(report, "The busiest thread waited in CUDA calls for %s of %s.",
            SHARE(time->times[PART_WAITING], time->elapsed_ns), judging.whole);
    else if (!report->host_only || model->call_count)
        SAY(report, "The program made %s traced CUDA call%s, and no GPU work was recorded%s.",
            COUNT(model->call_count), PLURAL(model->call_count),
            model->explicit_scope ? " in this time" : "");
    else
        SAY(report, "The program used CUDA, but the tracer could see none of its calls.");
    judge_threads(report, time);
    if (model->uses_managed_memory)
        SAY(report,
            "Managed memory is in use: page migration is part of the kernels' times, and is not shown apart.");
}
