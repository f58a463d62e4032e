// The caveats on calls that failed, never returned, lack a GPU record or have no model.
#include "analyzer/findings/overview.h"
#include "analyzer/libraries/objects.h"
#include "analyzer/thresholds.h"

enum {
    MOST_UNFINISHED_SHOWN = 8,
    MOST_PLACES_SHOWN = 3
};

static const struct cuda_error {
    uint16_t code;
    const char *name;
} cuda_errors[] = {
#include "analyzer/findings/cuda_errors.h"
};

// After one of these a context runs nothing more, and CUPTI cannot read its last records.
static const uint16_t faults[] = {214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721};

struct some_calls {
    uint64_t count;
    const struct call *first;
};

struct census {
    struct some_calls outstanding, failed, refused_launches, unfinished, whole_context;
    const struct call *fault;
    int64_t *unmodelled; // by call id less CALL_LIMIT: time in those calls, apart from waiting
};

static const char *place_of(struct report *report, const struct model *model,
                            const struct call *call)
{
    const struct frame *site = model_origin(model, call)->site;
    g_autofree char *place = site ? frame_describe(site) : NULL;
    return site ? report_keep(report, place) : "an unknown place";
}

// The runtime and the driver share their numbers, and each has names of its own.
static const char *name_error(struct report *report, const struct model *model,
                              const struct call *call)
{
    bool runtime = g_str_has_prefix(model_call_name(model, call), "cuda");
    for (size_t i = 0; i < G_N_ELEMENTS(cuda_errors); i++)
        if (cuda_errors[i].code == call->result && (cuda_errors[i].name[0] == 'c') == runtime)
            return report_format(report, "%s, error %u", cuda_errors[i].name, call->result);
    return report_format(report, "error %u", call->result);
}

static bool is_fault(uint16_t result)
{
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        if (faults[i] == result)
            return true;
    return false;
}

static void count(struct some_calls *calls, const struct call *call)
{
    if (!calls->count++)
        calls->first = call;
}

static void note_unfinished(struct report *report, const struct model *model,
                            const struct call *call)
{
    // The trace ends with its last record, which is often this call's own start.
    int64_t seen = call->end - call->start;
    CAVEAT(report, "Thread %u was still inside %s when the trace ended%s%s, at %s.",
           model->threads[call->thread].tid, model_call_name(model, call),
           seen < MS ? "" : ", after at least ", seen < MS ? "" : DURATION(seen),
           place_of(report, model, call));
}

static void take_census(struct report *report, const struct model *model, struct census *census)
{
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (call->marks & MARK_OUTSTANDING)
            count(&census->outstanding, call);
        if (call->result && is_fault(call->result))
            census->fault = census->fault ? census->fault : call;
        else if (call->result && call->result != TRACE_NOT_READY)
            count(&census->failed, call);
        // A library may try launches that cannot run, to find one that can.
        if (call->result && !is_fault(call->result) && call_role(call) == ROLE_LAUNCH &&
            !model_origin(model, call)->library)
            count(&census->refused_launches, call);
        if (call->id >= CALL_LIMIT && call->wait == WAIT_NONE)
            census->unmodelled[call->id - CALL_LIMIT] +=
                model_in_scope(model, call->start, call->end);
        if ((call_type(call)->traits & TRAIT_WHOLE_CONTEXT) && (call->marks & MARK_IN_SCOPE))
            count(&census->whole_context, call);
        if ((call->marks & MARK_UNFINISHED) && census->unfinished.count++ < MOST_UNFINISHED_SHOWN)
            note_unfinished(report, model, call);
    }
    if (census->unfinished.count > MOST_UNFINISHED_SHOWN)
        CAVEAT(report, "%s more threads were inside calls.",
               COUNT(census->unfinished.count - MOST_UNFINISHED_SHOWN));
}

// The work to blame had not been seen to end: it follows the last wait that covered it.
static void note_fault(struct report *report, const struct model *model, const struct call *fault)
{
    g_autofree bool *drained = g_new0(bool, model->stream_count);
    g_autofree bool *named = g_new0(bool, model->site_count);
    g_autoptr(GString) places = g_string_new(NULL);
    uint64_t launches = 0, sites = 0;
    for (const struct call *call = fault; call-- > model->calls;) {
        if (call->context != fault->context || call->result)
            continue;
        if (call_role(call) == ROLE_DEVICE_SYNC)
            break;
        if (call->wait == WAIT_STREAM || call->wait == WAIT_OWN_END)
            drained[call->stream] = true;
        bool recorded = call->operation_count && !(call->marks & MARK_OUTSTANDING);
        if (!call_gives_work(call) || drained[call->stream] || recorded)
            continue;
        launches++;
        if (!named[model_site(model, call)] && sites++ < MOST_PLACES_SHOWN)
            g_string_append_printf(places, "%s%s", places->len ? "; " : "",
                                   place_of(report, model, call));
        named[model_site(model, call)] = true;
    }
    const char *outstanding =
        launches ? report_format(report, " %s launch%s outstanding, latest first: %s%s.",
                                 COUNT(launches), launches == 1 ? " was" : "es were", places->str,
                                 sites > MOST_PLACES_SHOWN ? "; and more" : "")
                 : "";
    CAVEAT(
        report,
        "The GPU faulted (%s), as %s first reported at %s.%s compute-sanitizer finds the fault itself.",
        name_error(report, model, fault), model_call_name(model, fault),
        place_of(report, model, fault), outstanding);
    report->failure = report_format(
        report, "The GPU faulted before %s, and did no work after that: correct this first.",
        place_of(report, model, fault));
}

static void note_kind(struct report *report, const struct model *model, struct some_calls calls,
                      const char *what)
{
    if (!calls.count)
        return;
    const char *error = calls.first->result
                            ? report_format(report, " (%s)", name_error(report, model, calls.first))
                            : "";
    CAVEAT(report, "%s call%s %s %s; the first is %s%s at %s.", COUNT(calls.count),
           PLURAL(calls.count), calls.count == 1 ? "was" : "were", what,
           model_call_name(model, calls.first), error, place_of(report, model, calls.first));
}

static bool has_cause(const struct report *report, enum cause cause)
{
    for (guint i = 0; i < report->findings->len; i++)
        if (((const struct finding *)report->findings->pdata[i])->cause == cause)
            return true;
    return false;
}

static void note_unmodelled(struct report *report, const struct model *model, const int64_t *times)
{
    bool keeps_objects = has_cause(report, CAUSE_REPEATED_SETUP);
    int64_t total = 0;
    uint32_t most = 0;
    for (uint32_t i = 0; i < model->other_name_count; i++) {
        if (keeps_objects && object_call_named(model->other_names[i]).kind)
            continue;
        most = !total || times[i] > times[most] ? i : most;
        total += times[i];
    }
    if ((double)total > UNMODELLED_SHARE * (double)model->elapsed)
        CAVEAT(
            report,
            "%s went in CUDA calls that cctrace times but has no model of (%s of it in %s), so it offers no fix for that time.",
            DURATION(total), SHARE(times[most], total), model->other_names[most]);
}

bool overview_calls(struct report *report, const struct model *model)
{
    g_autofree int64_t *unmodelled = g_new0(int64_t, model->other_name_count);
    struct census census = {.unmodelled = unmodelled};
    take_census(report, model, &census);
    if (census.fault)
        note_fault(report, model, census.fault);
    else if (census.refused_launches.count)
        report->failure = report_format(
            report,
            "CUDA refused the launch at %s (%s), so that kernel did not run: correct this first.",
            place_of(report, model, census.refused_launches.first),
            name_error(report, model, census.refused_launches.first));
    note_kind(report, model, census.outstanding, "outstanding, with no GPU record");
    note_kind(report, model, census.failed, "refused by CUDA");
    note_kind(report, model, census.whole_context,
              "ordering a whole context, which the replay leaves out, so savings may be too high");
    note_unmodelled(report, model, unmodelled);
    return !census.fault;
}
