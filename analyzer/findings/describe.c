#include "analyzer/findings/describe.h"

#include "analyzer/base/heap.h"

enum {
    MOST_CALLERS = 3,
    LEAST_CALLER_SHARE = 6,
    MOST_CALLER_DEPTH = 8
};

struct place describe_place(struct report *report, const struct frame *frame)
{
    if (!frame)
        return (struct place){.description = "an unknown place"};
    g_autofree char *description = frame_describe(frame);
    return (struct place){report_keep(report, description),
                          report_keep(report, frame->file),
                          report_keep(report, frame->function),
                          report_keep(report, frame->module),
                          report_keep(report, frame->source),
                          frame->line,
                          frame->module_offset,
                          frame->landmark};
}

struct place describe_site(struct report *report, const struct origin *origin)
{
    struct place place = describe_place(report, origin->site);
    if (origin->on_library_thread && origin->library && !place.file && !place.is_landmark)
        place.description = report_format(report, "%s's own thread", origin->library);
    return place;
}

struct caller {
    const struct frame *frame;
    double time, count;
};

static int compare_callers(const void *left, const void *right)
{
    return COMPARE(((const struct caller *)right)->time, ((const struct caller *)left)->time);
}

// Groups the sources by their frame `level` above the site.
static GArray *callers_at(const struct model *model, const struct caller *sources, size_t level)
{
    enum {
        MOST_DISTINCT = 64
    };
    GArray *callers = g_array_new(false, false, sizeof(struct caller));
    for (uint32_t i = 0; i < model->source_count; i++) {
        const struct origin *origin = model->sources[i].origin;
        if (!sources[i].count || !origin->site || origin->site_depth + level >= origin->stack.depth)
            continue;
        const struct frame *frame = origin->stack.frames[origin->site_depth + level];
        guint at = 0;
        while (at < callers->len &&
               !frame_same_line(g_array_index(callers, struct caller, at).frame, frame))
            at++;
        if (at == MOST_DISTINCT || g_strcmp0(frame->module, origin->site->module) ||
            (frame_is_installed(frame) && !frame_is_installed(origin->site)))
            continue;
        if (at == callers->len)
            g_array_append_val(callers, ((struct caller){frame}));
        g_array_index(callers, struct caller, at).time += sources[i].time;
        g_array_index(callers, struct caller, at).count += sources[i].count;
    }
    return callers;
}

// A wrapper that is called from several places says little, so the callers that matter are shown:
// those at the first level where its calls, in or out of this finding, part ways.
void describe_callers(struct report *report, const struct excerpt *excerpt,
                      const struct proposal *proposal, struct finding *finding)
{
    const struct model *model = excerpt->model;
    const struct frame *site = model_origin(model, &model->calls[proposal->tally.heaviest])->site;
    if (proposal->certainty == CERTAINTY_INFORMATION || proposal->host_origin || !site ||
        frame_is_interpreter(site))
        return;
    g_autofree struct caller *sources = g_new0(struct caller, model->source_count);
    g_autofree struct caller *all = g_new0(struct caller, model->source_count);
    for (guint i = 0; i < proposal->tally.calls->len; i++) {
        const struct call *call = &model->calls[g_array_index(proposal->tally.calls, uint32_t, i)];
        if (model_site(model, call) == proposal->site) {
            sources[call->source].time +=
                excerpt_count(excerpt, call) * (double)(call->end - call->start);
            sources[call->source].count += excerpt_count(excerpt, call);
        }
    }
    for (uint32_t i = 0; i < model->source_count; i++)
        all[i].count = model->sources[i].site == proposal->site;
    for (size_t level = 1; level < MOST_CALLER_DEPTH; level++) {
        g_autoptr(GArray) ways = callers_at(model, all, level);
        if (ways->len < 2)
            continue;
        g_autoptr(GArray) callers = callers_at(model, sources, level);
        g_array_sort(callers, compare_callers);
        const struct caller *sorted = (const void *)callers->data;
        for (guint i = 0; i < MIN(callers->len, MOST_CALLERS) &&
                          sorted[i].time >= sorted[0].time / LEAST_CALLER_SHARE;
             i++) {
            struct related related = {"called from", describe_place(report, sorted[i].frame),
                                      (uint64_t)(sorted[i].count + 0.5)};
            if (!frame_same_line(sorted[i].frame, model->sites[proposal->site].origin->site))
                g_array_append_val(finding->related, related);
        }
        return;
    }
}

// An interpreter's frames tell nothing apart.
static bool frames_read_alike(const struct frame *a, const struct frame *b)
{
    return frame_same_line(a, b) || (frame_is_interpreter(a) && frame_is_interpreter(b));
}

// What a framework does on a thread of its own, as in a backward pass, Python code asked for.
static bool is_python(const struct model *model, const struct origin *origin)
{
    bool found = frame_runs_python(origin->site);
    for (uint32_t i = 0; origin->on_library_thread && !found && i < model->site_count; i++)
        found = frame_runs_python(model->sites[i].origin->site);
    return found;
}

// Several sites can read the same: a line of Python is one for each operation that it runs.
static bool is_listed(const GArray *list, struct related related)
{
    for (guint i = 0; i < list->len; i++) {
        const struct related *other = &g_array_index(list, struct related, i);
        if (g_str_equal(other->place.description, related.place.description) &&
            !g_strcmp0(other->place.file, related.place.file) &&
            !g_strcmp0(other->role, related.role))
            return true;
    }
    return false;
}

struct finding *describe_proposal(struct report *report, const struct program *program,
                                  const struct proposal *proposal, enum severity severity)
{
    const struct model *model = program->model;
    const struct call *call = &model->calls[proposal->tally.heaviest];
    const struct origin *origin =
        proposal->host_origin ? proposal->host_origin : model_origin(model, call);
    const struct range *range = model_enclosing_range(model, call);
    struct finding *finding = report_add_finding(report);
    finding->cause = proposal->cause;
    finding->severity = severity;
    finding->title = report_keep(report, proposal->title);
    finding->api = report_keep(report, model_call_name(model, call));
    finding->site = describe_site(report, origin);
    finding->namesakes = model_count_namesakes(model, origin);
    finding->library_call = report_keep(report, origin->library_call);
    finding->call_is_outer_frame = origin->call_is_outer_frame;
    finding->range = report_keep(report, range ? range->name : NULL);
    finding->count = tally_count(&proposal->tally);
    finding->blocked_ns = proposal->tally.blocked;
    finding->cpu_ns = proposal->cpu_ns;
    finding->at_stake_ns = proposal->at_stake_ns;
    finding->may_not_pay = proposal->may_not_pay;
    finding->fix = report_format(
        report, "%s%s",
        proposal->may_not_pay
            ? "none, if the buffer serves only these few copies. If it can serve more, "
            : "",
        proposal->fix);
    finding->assumes = report_keep(report, proposal->assumes);
    if (proposal->concerns_data) {
        finding->data.basis = proposal->basis == BASIS_OBSERVED ? "observed" : "presumed";
        finding->data.statement = report_keep(report, proposal->data_statement);
        finding->data.buffer = report_keep(report, proposal->buffer);
    }
    finding->needs_rebuild = proposal->needs_rebuild;
    finding->is_python = is_python(model, origin);
    finding->cure = proposal->cure;
    for (guint i = 0; i < proposal->evidence->len; i++)
        g_ptr_array_add(finding->evidence,
                        (void *)report_keep(report, proposal->evidence->pdata[i]));
    if (origin->lacks_caller)
        g_ptr_array_add(
            finding->evidence,
            (void *)report_format(
                report,
                "A frame is missing: this line calls a function that ends with the call to %s, which may be another algorithm than the one named. Build with -Xcompiler -fno-optimize-sibling-calls to see it.",
                origin->library));
    if (origin->library_is_inferred && proposal->certainty != CERTAINTY_INFORMATION &&
        call_role(call) != ROLE_LAUNCH)
        g_ptr_array_add(
            finding->evidence,
            (void *)report_format(
                report,
                "That %s makes these calls is inferred from the kernels and calls around them. If the program makes them itself, see `cctrace explain %s`.",
                origin->library, cause_types[proposal->cause]->name));
    if (origin->outer_call)
        g_ptr_array_add(finding->evidence,
                        (void *)report_format(report, "This line reaches %s through %s.",
                                              origin->library_call, origin->outer_call));
    for (size_t i = 0; i < origin->stack.depth; i++) {
        struct place place = describe_place(report, origin->stack.frames[i]);
        g_array_append_val(finding->stack, place);
    }
    for (guint i = 0; i < proposal->related->len; i++) {
        struct related_site other = g_array_index(proposal->related, struct related_site, i);
        const struct origin *there = model->sites[other.site].origin;
        if (!there->site || (origin->site && frames_read_alike(there->site, origin->site)))
            continue;
        struct related related = {other.role, describe_site(report, there)};
        if (!is_listed(finding->related, related))
            g_array_append_val(finding->related, related);
    }
    return finding;
}

struct place describe_call(struct report *report, const struct model *model,
                           const struct call *call)
{
    const struct origin *origin = model_origin(model, call);
    struct place place = describe_site(report, origin);
    if (place.file && origin->site->is_python && origin->library_call)
        place.description =
            report_format(report, "%s, through %s", place.description, origin->library_call);
    else if (!place.file && !place.is_landmark && origin_telling_call(origin))
        place.description =
            origin->on_library_thread
                ? report_keep(report, origin->library_call)
                : report_format(report, "%s in %s", origin->library_call, place.description);
    return place;
}
