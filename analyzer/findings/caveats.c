// Says whose trace this is, and all that it lacks.
#include <errno.h>
#include <string.h>

#include "analyzer/findings/overview.h"
#include "analyzer/model/units.h"

enum {
    MOST_UNFINISHED_SHOWN = 8
};

#define SHORT_RUN (10 * MS)
#define CAVEAT(report, ...) \
    g_ptr_array_add((report)->caveats, (void *)report_format(report, __VA_ARGS__))

static const char *name_devices(struct report *report, const struct model *model)
{
    g_autofree bool *used = g_new0(bool, model->device_count);
    const char *name = NULL;
    unsigned count = 0;
    for (uint32_t i = 0; i < model->operation_count; i++)
        used[model->contexts[model->streams[model->operations[i].stream].context].device] = true;
    for (uint32_t i = 0; i < model->device_count; i++) {
        if (model->devices[i].name && (!name || (used[i] && !count)))
            name = model->devices[i].name;
        count += used[i];
    }
    return name && count > 1 ? report_format(report, "%u GPUs (%s)", count, name)
                             : report_keep(report, name);
}

static const char *name_scope(struct report *report, const struct model *model,
                              const struct scope *scope)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (scope->range)
        g_string_printf(text, "range \"%s\"", scope->range);
    else if (model_fact(model, TRACE_FACT_CAPTURE))
        g_string_assign(text, "between profiler start and stop");
    if (scope->from || scope->to)
        g_string_append_printf(text, "%s%s to %s", text->len ? ", " : "", DURATION(scope->from),
                               scope->to ? DURATION(scope->to) : "the end");
    return text->len ? report_keep(report, text->str) : NULL;
}

struct census {
    uint64_t without_stack, outstanding, failed, unfinished;
    const struct call *first_failed, *first_outstanding;
};

static struct census take_census(struct report *report, const struct model *model)
{
    struct census census = {0};
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        const struct frame *site = model_origin(model, call)->site;
        census.without_stack += !site;
        if ((call->marks & MARK_OUTSTANDING) && !census.outstanding++)
            census.first_outstanding = call;
        if (call->result && call->result != TRACE_NOT_READY && !census.failed++)
            census.first_failed = call;
        if ((call->marks & MARK_UNFINISHED) && census.unfinished++ < MOST_UNFINISHED_SHOWN) {
            g_autofree char *place = site ? frame_describe(site) : g_strdup("an unknown place");
            // The trace ends with its last record, which is often this call's own start.
            int64_t seen = call->end - call->start;
            CAVEAT(report, "Thread %u was still inside %s when the trace ended%s%s, at %s.",
                   model->threads[call->thread].tid, model_call_name(model, call),
                   seen < MS ? "" : ", after at least ", seen < MS ? "" : DURATION(seen), place);
        }
    }
    if (census.unfinished > MOST_UNFINISHED_SHOWN)
        CAVEAT(report, "%s more threads were inside calls.",
               COUNT(census.unfinished - MOST_UNFINISHED_SHOWN));
    return census;
}

static void note_calls(struct report *report, const struct model *model,
                       const struct census *census)
{
    const struct {
        uint64_t count;
        const struct call *first;
        const char *what;
    } kinds[] = {
        {census->outstanding, census->first_outstanding, "outstanding, with no GPU record"},
        {census->failed, census->first_failed, "refused by CUDA"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!kinds[i].count)
            continue;
        const struct frame *site = model_origin(model, kinds[i].first)->site;
        g_autofree char *place = site ? frame_describe(site) : g_strdup("an unknown place");
        g_autofree char *error = kinds[i].first->result
                                     ? g_strdup_printf(" (error %u)", kinds[i].first->result)
                                     : g_strdup("");
        CAVEAT(report, "%s call%s %s %s; the first is %s%s at %s.", COUNT(kinds[i].count),
               PLURAL(kinds[i].count), kinds[i].count == 1 ? "was" : "were", kinds[i].what,
               model_call_name(model, kinds[i].first), error, place);
    }
}

// Returns the state of the trace in a word or two.
static const char *note_losses(struct report *report, const struct model *model)
{
    const struct trace_header *header = &model->header;
    const char *state = "complete";
    if (model->unknown_records)
        CAVEAT(
            report,
            "%s records of kinds that this cctrace does not know were skipped; a newer one may say more.",
            COUNT(model->unknown_records));
    if (model->dropped_records) {
        CAVEAT(report, "%s record%s dropped.", COUNT(model->dropped_records),
               model->dropped_records == 1 ? " was" : "s were");
        state = "records dropped";
    }
    if (model->damaged_places) {
        CAVEAT(report, "The file is damaged in %s place%s; the rest was read.",
               COUNT(model->damaged_places), PLURAL(model->damaged_places));
        state = "damaged";
    }
    if (header->stop_errno) {
        CAVEAT(report, "Recording stopped before the program did: %s.",
               header->stop_errno == EOVERFLOW
                   ? "CCTRACE_MAX_SIZE was reached; raise it, or capture less"
                   : g_strerror((int)header->stop_errno));
        state = "recording stopped early";
    }
    if (!header->end_ns) {
        CAVEAT(
            report,
            "The run was cut short (by a crash, a signal, _exit or exec) or is still going, so the GPU records of its last moments are missing.");
        state = "cut short or still running";
    }
    if (model->cut) {
        CAVEAT(
            report,
            "The file is truncated; what is left of it was read. Copy it again if the original is whole.");
        state = "truncated";
    }
    return state;
}

// As a share, the cost of tracing a tiny run would alarm for nothing.
static void append_tracer_cost(GString *status, const struct report *report)
{
    int64_t added = report->elapsed_ns - report->untraced_ns;
    if (added < report->untraced_ns / 1000)
        g_string_append(status, "; tracing added under 0.1%");
    else
        g_string_append_printf(status, "; tracing added about %s",
                               report->untraced_ns < SHORT_RUN ? DURATION(added)
                                                               : SHARE(added, report->untraced_ns));
}

void overview_trace(struct report *report, const struct model *model, const struct scope *scope)
{
    const char *program = model_fact(model, TRACE_FACT_PROGRAM),
               *host = model_fact(model, TRACE_FACT_HOST);
    const char *no_gpu = model_fact(model, TRACE_FACT_CUPTI_PROBLEM),
               *no_stacks = model_fact(model, TRACE_FACT_STACK_PROBLEM);
    g_ptr_array_add(report->traces, (void *)report_keep(report, model->path));
    report->program = report_keep(report, program ? program : "a program");
    report->command = report_keep(report, model_fact(model, TRACE_FACT_COMMAND));
    report->host = report_keep(report, host ? host : "");
    report->job = report_keep(report, model_fact(model, TRACE_FACT_JOB));
    report->rank = report_keep(report, model_fact(model, TRACE_FACT_RANK));
    report->pid = model->header.pid;
    report->device = name_devices(report, model);
    report->scope = name_scope(report, model, scope);
    report->host_only = !model->has_gpu_records;

    if (no_gpu || report->host_only)
        CAVEAT(report, "%s: %s.",
               report->host_only
                   ? "There are no GPU records, and only calls into a shared cudart were seen"
                   : "GPU records may be missing",
               no_gpu ? no_gpu : "the trace ends before CUPTI started");
    if (no_stacks)
        CAVEAT(report, "There are no stacks: %s.", no_stacks);
    if (model_fact(model, TRACE_FACT_LATE))
        CAVEAT(
            report,
            "CUDA was started before the tracer, so its first calls are missing; `cctrace run` avoids that.");
    if (model_fact(model, TRACE_FACT_CAPTURE) && !model->window_count)
        CAVEAT(
            report,
            "Capture waited for cudaProfilerStart, and no GPU work followed such a call; unset CCTRACE_CAPTURE.");
    const char *state = note_losses(report, model);
    struct census census = take_census(report, model);
    note_calls(report, model, &census);
    const GPtrArray *warnings = symbols_warnings(model->symbols);
    for (guint i = 0; i < warnings->len; i++)
        CAVEAT(report, "%s", (const char *)warnings->pdata[i]);

    g_autoptr(GString) status = g_string_new(state);
    if (report->host_only)
        g_string_append(status, "; host only");
    if (census.without_stack)
        g_string_append_printf(status, "; %s of calls lack stacks",
                               SHARE(census.without_stack, model->call_count));
    else if (model->call_count)
        g_string_append(status, "; all calls have stacks");
    if (!report->withheld && report->untraced_ns)
        append_tracer_cost(status, report);
    report->status = report_keep(report, status->str);
    report->fit_to_judge = !strcmp(state, "complete") && !no_gpu && !report->withheld &&
                           !report->host_only &&
                           (model->window_count || !model_fact(model, TRACE_FACT_CAPTURE));
}
