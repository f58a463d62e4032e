#include "analyzer/findings/limits.h"

#include "analyzer/findings/describe.h"
#include "analyzer/findings/overview.h"
#include "analyzer/thresholds.h"

// " (120 ms of it at app.cu:12 in main)", of the first long call, which usually creates the
// context.
static const char *name_first_call(struct report *report, const struct model *model, int64_t until)
{
    for (const struct call *call = model->calls;
         call < model->calls + model->call_count && call->end <= until; call++)
        if (call->end - call->start > LEAST_CONTEXT_CREATION)
            return report_format(report, " (%s of it at %s)", DURATION(call->end - call->start),
                                 describe_call(report, model, call).description);
    return "";
}

bool limits_brief_work(struct report *report, const struct model *model, const struct loops *loops)
{
    bool is_whole_run = !model->explicit_scope && !model->recorded_from && model->window_count &&
                        model->recorded_until == INT64_MAX &&
                        !model_fact(model, TRACE_FACT_CAPTURE);
    int64_t before = is_whole_run ? model->windows[0].start : 0;
    if (!report->whole.gpu_busy_ns || report->failure || loops_are_lasting(loops) ||
        model->elapsed >= BRIEF_WORK || exceeds(model->elapsed, NOTABLE_SHARE, before))
        return false;
    SAY(report,
        "The largest loss is the %s before the first GPU work, in which the program and CUDA start%s. The work is over %s later, so no change to it would show; trace a larger input to learn more.",
        DURATION(before), name_first_call(report, model, before), DURATION(model->elapsed));
    return true;
}

void limits_round_trips(struct report *report)
{
    const struct breakdown *time = report_focus(report);
    if (time->waits < CERTAIN_ITERATIONS || !time->kernels_ns ||
        time->gpu_busy_ns / (int64_t)time->waits >= ROUND_TRIP)
        return;
    SAY(report,
        "The host waits for the GPU %s times, with only %s of work between waits, which is less than the calls cost. To win back most of the time, give the GPU more between waits, or do such small steps on the host.",
        COUNT(time->waits), DURATION(time->gpu_busy_ns / (int64_t)time->waits));
}

void limits_set_up(struct report *report)
{
    const GArray *functions = report_focus(report)->host_functions;
    const struct host_code *top = functions->len ? (const void *)functions->data : NULL;
    if (top && top->in_next_run &&
        exceeds(top->ns, NOTABLE_SHARE, report_focus(report)->times[PART_HOST_CODE]))
        SAY(report, "%s", top->in_next_run);
}

static bool is_plain_name(const char *name)
{
    return !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")];
}

// A name with a namespace or template arguments picks one kernel only in its mangled form.
static const char *profile_command(struct report *report, const struct kernel_time *kernel)
{
    return report_format(report, "ncu --set full %s-k %s -s %u -c 1 %s",
                         is_plain_name(kernel->name) ? "" : "--kernel-name-base mangled ",
                         is_plain_name(kernel->name) ? kernel->name : kernel->mangled,
                         (unsigned)MIN(kernel->count / 2, 10),
                         report->command ? report->command : "PROGRAM");
}

void limits_kernels(struct report *report, int64_t loss)
{
    const struct breakdown *time = report_focus(report);
    const struct kernel_time *top =
        time->top_kernels->len ? (const void *)time->top_kernels->data : NULL;
    if (!top || !is_plain_name(top->mangled) || exceeds(loss, NOTABLE_SHARE, time->elapsed_ns) ||
        !exceeds(time->kernels_ns, MOSTLY_KERNELS_SHARE, time->elapsed_ns))
        return;
    bool is_full = time->mean_share >= FULL_GPU_SHARE;
    // Small kernels on several streams may yet be made to run together.
    if (!is_full && time->working_streams > 1)
        return;
    const char *opening =
        !loss && is_full && exceeds(time->kernels_ns, BUSY_SHARE, time->elapsed_ns)
            ? "Only faster kernels will help."
            : report_format(report, "Kernels take %s of %s, so the most is to be gained in them.",
                            SHARE(time->kernels_ns, time->elapsed_ns), report_focus_name(report));
    const char *room = top->gpu_share > 0 && top->gpu_share < NOTABLE_SHARE
                           ? report_format(report, ", with %s of the blocks that the GPU holds",
                                           SHARE(top->gpu_share, 1))
                           : "";
    SAY(report, "%s The top one, %s, takes %s of their time, and is launched at %s%s.", opening,
        top->name, SHARE(top->ns, time->kernel_sum_ns), top->site.description, room);
    report->profile_command = profile_command(report, top);
}

void limits_outside_loops(struct report *report)
{
    const struct time_part *largest = NULL;
    const GArray *lists[] = {report->start_up, report->rest};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const struct time_part *first = (const void *)lists[i]->data;
        if (lists[i]->len && (!largest || first->ns > largest->ns))
            largest = first;
    }
    if (!largest || largest->ns < LEAST_ONE_OFF_SAVING ||
        exceeds(report->steady.elapsed_ns, TRIFLE_SHARE, report->elapsed_ns))
        return;
    SAY(report,
        "Only %s of this run is %s. The most, %s, goes to %s, which does not grow with %s.%s%s",
        SHARE(report->steady.elapsed_ns, report->elapsed_ns), report_focus_name(report),
        DURATION(largest->ns), largest->name, report->loop_count > 1 ? "them" : "it",
        largest->remark ? " " : "", largest->remark ? largest->remark : "");
}
