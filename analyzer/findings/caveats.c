// Says whose trace this is, and all that it lacks.
#include <errno.h>
#include <string.h>

#include "analyzer/base/units.h"
#include "analyzer/findings/overview.h"
#include "analyzer/thresholds.h"
#include "trace/nsys.h"

enum {
    // On an H200, tracing adds about this much to each node of a graph, on the host and the GPU.
    GRAPH_NODE_SLOWDOWN = 1000,
    FIRST_CUPTI_WITH_LOADS = 22, // 12.4
};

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
    else if (model->recorded_from || model->recorded_until < INT64_MAX)
        g_string_assign(text, "a window of the run");
    if (scope->from || scope->to)
        g_string_append_printf(text, "%s%s to %s", text->len ? ", " : "", DURATION(scope->from),
                               scope->to ? DURATION(scope->to) : "the end");
    return text->len ? report_keep(report, text->str) : NULL;
}

enum state {
    STATE_COMPLETE,
    STATE_LOST,
    STATE_FAULTED,
    STATE_DROPPED,
    STATE_DAMAGED,
    STATE_STOPPED,
    STATE_UNFINISHED,
    STATE_TRUNCATED,
};

static const char *const state_names[] = {
    [STATE_COMPLETE] = "complete",
    [STATE_LOST] = "incomplete: GPU records are missing",
    [STATE_FAULTED] = "incomplete: the GPU faulted",
    [STATE_DROPPED] = "records dropped",
    [STATE_DAMAGED] = "damaged",
    [STATE_STOPPED] = "recording stopped early",
    [STATE_UNFINISHED] = "cut short or still running",
    [STATE_TRUNCATED] = "truncated",
};

static enum state note_losses(struct report *report, const struct model *model)
{
    const struct trace_header *header = &model->header;
    enum state state = model->lost_work ? STATE_LOST : STATE_COMPLETE;
    if (model->unknown_records)
        CAVEAT(
            report,
            "%s records of kinds that this cctrace does not know were skipped; a newer one may say more.",
            COUNT(model->unknown_records));
    if (model->untimed_peer_copies)
        CAVEAT(
            report,
            "Copies between GPUs were not all timed, since this CUPTI could then make a graph fault; set CCTRACE_CUPTI to 13.2 or later.");
    if (model->dropped_records) {
        CAVEAT(report, "%s record%s dropped.", COUNT(model->dropped_records),
               model->dropped_records == 1 ? " was" : "s were");
        state = STATE_DROPPED;
    }
    if (model->damaged_places) {
        CAVEAT(report, "The file is damaged in %s place%s; the rest was read.",
               COUNT(model->damaged_places), PLURAL(model->damaged_places));
        state = STATE_DAMAGED;
    }
    if (header->stop_errno) {
        CAVEAT(report, "Recording stopped before the program did: %s.",
               header->stop_errno == EOVERFLOW
                   ? "CCTRACE_MAX_SIZE was reached; raise it, or capture less"
                   : g_strerror((int)header->stop_errno));
        state = STATE_STOPPED;
    }
    if (!header->end_ns) {
        CAVEAT(
            report,
            "The run was cut short (by a crash, a signal, _exit or exec) or is still going, so the GPU records of its last moments are missing.");
        state = STATE_UNFINISHED;
    }
    if (model->cut) {
        CAVEAT(
            report,
            "The file is truncated; what is left of it was read. Copy it again if the original is whole.");
        state = STATE_TRUNCATED;
    }
    return state;
}

const char *tracing_slows(const struct breakdown *time)
{
    double notable = UNMODELLED_SHARE * (double)time->elapsed_ns;
    if ((double)time->graph_nodes * GRAPH_NODE_SLOWDOWN > notable)
        return "graphs of short kernels";
    return (double)time->loading_ns > notable ? "the loading of modules" : NULL;
}

// As a share, the cost of tracing a tiny run would alarm for nothing.
static void append_added_time(GString *status, int64_t traced, int64_t untraced)
{
    int64_t added = traced - untraced;
    if (added < untraced / 1000)
        g_string_append(status, "; tracing added under 0.1%");
    else
        g_string_append_printf(status, "; tracing added about %s",
                               untraced < SHORT_RUN ? DURATION(added) : SHARE(added, untraced));
}

static void note_tracer_cost(struct report *report, GString *status)
{
    const char *slowed = tracing_slows(report_focus(report));
    if (slowed) {
        g_string_append(status, "; the cost of tracing is unknown");
        CAVEAT(
            report,
            "Tracing slows %s by an amount that cctrace cannot measure, so their times and savings here may be far too high. Time the program untraced to see.",
            slowed);
    } else if (tracing_slows(&report->whole)) {
        append_added_time(status, report->steady.elapsed_ns, report->loops_untraced_ns);
        g_string_append_printf(status, " to %s", report_focus_name(report));
    } else {
        append_added_time(status, report->elapsed_ns, report->untraced_ns);
    }
}

static void note_old_cupti(struct report *report, const struct model *model)
{
    const char *version = model_fact(model, TRACE_FACT_CUPTI),
               *loading = model_fact(model, TRACE_FACT_ENV "CUDA_MODULE_LOADING");
    if (version && g_ascii_strtoull(version, NULL, 10) < FIRST_CUPTI_WITH_LOADS &&
        g_strcmp0(loading, "EAGER") != 0)
        CAVEAT(
            report,
            "This CUPTI does not report the loading of kernels, so lazy-loading cannot be found; set CCTRACE_CUPTI to 12.4 or later.");
}

static void note_estimated_graphs(struct report *report, const struct model *model)
{
    if (model->estimated_launches)
        CAVEAT(
            report,
            "%s graph launch%s timed as a whole, and %s the kernels and copies of an earlier one, scaled to fit%s. CCTRACE_GRAPHS=nodes times them all, but slows graphs of short kernels.",
            COUNT(model->estimated_launches), model->estimated_launches == 1 ? " was" : "es were",
            model->estimated_launches == 1 ? "shows" : "show",
            model->has_condensed_graphs ? "; all runs of a kernel in one launch count as one" : "");
}

static void note_unseen_data(struct report *report, const struct model *model)
{
    // A refusal may come late, after some were seen.
    bool has_watches = false, has_hashes = false;
    for (uint32_t i = 0; i < model->observation_count; i++) {
        has_watches |= model->observations[i].watch_count > 0;
        has_hashes |= model->observations[i].sampled_hash != 0;
    }
    const struct {
        const char *fact, *what;
        bool has_some;
    } problems[] = {
        {TRACE_FACT_BUFFER_PROBLEM, "The buffers that kernels are given", model->pointer_count > 0},
        {TRACE_FACT_WATCH_PROBLEM, "The host's reads and writes of the buffers that it copies",
         has_watches},
        {TRACE_FACT_HASH_PROBLEM, "Uploads that repeat", has_hashes},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++)
        if (model_fact(model, problems[i].fact))
            CAVEAT(report, "%s were %s: %s.", problems[i].what,
                   problems[i].has_some ? "seen only in part" : "not seen",
                   model_fact(model, problems[i].fact));
    bool presumes = false;
    for (guint i = 0; i < report->findings->len; i++)
        presumes |= ((const struct finding *)report->findings->pdata[i])->data.basis != NULL;
    if (presumes && !report->host_only && !model_fact(model, TRACE_FACT_OBSERVE))
        CAVEAT(
            report,
            "This trace has calls but nothing of their data, so which waits are needed is presumed; record it again with this cctrace, and CCTRACE_OBSERVE unset.");
}

// Only where it would have mattered.
static void note_missing_samples(struct report *report, const struct model *model)
{
    const struct breakdown *time = report_focus(report);
    int64_t unnamed = time->times[PART_HOST_CODE];
    for (guint i = 0; i < time->host_functions->len; i++)
        unnamed -= g_array_index(time->host_functions, struct host_code, i).ns;
    if ((double)unnamed < NOTABLE_SHARE * (double)time->elapsed_ns || time->elapsed_ns < SHORT_RUN)
        return;
    const char *sampling = model_fact(model, TRACE_FACT_SAMPLING),
               *no_sampler = model_fact(model, TRACE_FACT_SAMPLER_PROBLEM),
               *no_clock = model_fact(model, TRACE_FACT_CLOCK_PROBLEM);
    if (!sampling)
        CAVEAT(
            report,
            "This trace has no host samples, so the host's code is not named; record it again with this cctrace, and CCTRACE_SAMPLING unset.");
    else if (no_sampler || (no_clock && g_str_equal(sampling, "signal")))
        CAVEAT(report, "The host's code was %s: %s.",
               model->host_sample_count ? "sampled only in part" : "not sampled",
               no_sampler ? no_sampler : no_clock);
    else if (no_clock)
        CAVEAT(
            report,
            "The host's running code was not sampled, since %s. To name it: cctrace run --sampling signal -- %s",
            no_clock, report->command ? report->command : "PROGRAM");
}

static void note_import(struct report *report, const struct model *model)
{
    CAVEAT(
        report,
        "A file of Nsight Systems has no source lines and no arguments of calls. So places are named by the kernels beside them, and a call may be a library's though none is named. Which waits are needed is presumed, and savings take tracing to cost what it does in cctrace; with stacks or memory usage, nsys costs far more, and they are then too high.");
    CAVEAT(
        report,
        "Such a file cannot show host-bound, missing-sync, one-stream, queue-aliasing, redundant-copy or spin-wait. To look for those: cctrace run -- %s",
        report->command ? report->command : "PROGRAM");
    if (model_fact(model, TRACE_FACT_PRESUMED_EVENTS))
        CAVEAT(
            report,
            "The file does not say which event each call recorded, so each wait is taken to be for the latest that it could be, and savings may be too low. nsys has --cuda-event-trace=true for that, but warns that it can make streams wait for each other.");
    if (model_fact(model, TRACE_FACT_UNSEEN_SET_UP))
        CAVEAT(
            report,
            "The capture seems to have begun after the program's allocations. The host may then share memory with the kernels unseen, so no wait is certain to be needless.");
    const char *migration = model_fact(model, TRACE_FACT_MIGRATION);
    if (migration)
        CAVEAT(
            report,
            "Pages of managed memory were migrating for %s. That counts here as the time of the kernels or host code that waited for them.",
            DURATION(g_ascii_strtoll(migration, NULL, 10)));
}

static bool has_stack(const struct origin *origin)
{
    return origin->site && (!origin->site->landmark || origin->site->module);
}

static uint64_t count_without_stack(const struct model *model)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < model->site_count; i++)
        count += has_stack(model->sites[i].origin) ? 0 : model->sites[i].call_count;
    return count;
}

void overview_trace(struct report *report, const struct model *model, const struct scope *scope)
{
    const char *program = model_fact(model, TRACE_FACT_PROGRAM),
               *host = model_fact(model, TRACE_FACT_HOST);
    const char *no_gpu = model_fact(model, TRACE_FACT_CUPTI_PROBLEM),
               *no_stacks = model_fact(model, TRACE_FACT_STACK_PROBLEM);
    g_ptr_array_add(report->traces, (void *)report_keep(report, model->path));
    report->program = report_keep(report, program ? program : "a program");
    report->script = report_keep(report, symbols_script(model->symbols));
    report->command = report_keep(report, model_fact(model, TRACE_FACT_COMMAND));
    report->host = report_keep(report, host ? host : "");
    report->job = report_keep(report, model_fact(model, TRACE_FACT_JOB));
    report->rank = report_keep(report, model_fact(model, TRACE_FACT_RANK));
    report->pid = model->header.pid;
    report->device = name_devices(report, model);
    report->scope = name_scope(report, model, scope);
    report->is_imported = model->is_imported;
    report->host_only = !model->has_gpu_records;

    if (no_gpu || report->host_only)
        CAVEAT(report, "%s: %s.",
               report->host_only
                   ? "There are no GPU records, and only calls into a shared cudart were seen"
                   : "GPU records may be missing",
               no_gpu ? no_gpu : "the trace ends before CUPTI started");
    if (no_stacks)
        CAVEAT(report, "There are no stacks: %s.", no_stacks);
    if (model_fact(model, TRACE_FACT_PYTHON_PROBLEM))
        CAVEAT(report, "There are no Python lines: %s.",
               model_fact(model, TRACE_FACT_PYTHON_PROBLEM));
    if (report->rank && !model_has_other_ranks(model))
        CAVEAT(
            report,
            "Nothing shows that this rank 0 had company, so it is taken to be alone; if it exchanged data with other ranks, report on their traces together.");
    if (model_fact(model, TRACE_FACT_LATE))
        CAVEAT(
            report,
            "CUDA was started before the tracer, so its first calls are missing; `cctrace run` avoids that.");
    if (model_fact(model, TRACE_FACT_CAPTURE) && !model->window_count)
        CAVEAT(
            report,
            "Capture waited for cudaProfilerStart, and no GPU work followed such a call; unset CCTRACE_CAPTURE.");
    if (model->recorded_from)
        CAVEAT(
            report,
            "Recording began while the program ran, so its set-up is unknown: where streams and buffers were made, and which flags were set. A finding that would rest on that is left out.");
    if (model->operation_count && !model->window_count && model->recorded_until < INT64_MAX)
        CAVEAT(
            report,
            "The window closed before the GPU got to the work that was issued in it; record a longer one.");
    enum state state = note_losses(report, model);
    if (!overview_calls(report, model))
        state = MAX(state, STATE_FAULTED);
    note_old_cupti(report, model);
    note_estimated_graphs(report, model);
    if (model->is_imported) {
        note_import(report, model);
    } else {
        note_unseen_data(report, model);
        note_missing_samples(report, model);
    }
    const GPtrArray *warnings = symbols_warnings(model->symbols);
    for (guint i = 0; i < warnings->len; i++)
        CAVEAT(report, "%s", (const char *)warnings->pdata[i]);

    g_autoptr(GString) status = g_string_new(state_names[state]);
    if (report->host_only)
        g_string_append(status, "; host only");
    if (model->is_imported)
        g_string_append_printf(status, "; exported by Nsight Systems %s",
                               model_fact(model, TRACE_FACT_NSYS));
    uint64_t without_stack = count_without_stack(model);
    if (without_stack)
        g_string_append_printf(status, "; %s of calls lack stacks",
                               SHARE(without_stack, model->call_count));
    else if (model->call_count)
        g_string_append(status, "; all calls have stacks");
    if (!report->withheld && report->untraced_ns && !model->is_imported)
        note_tracer_cost(report, status);
    report->status = report_keep(report, status->str);
    report->fit_to_judge =
        state == STATE_COMPLETE && !no_gpu && !report->withheld && !report->host_only &&
        (model->window_count ||
         (!model_fact(model, TRACE_FACT_CAPTURE) && model->recorded_until == INT64_MAX));
}
