#include "analyzer/findings/describe.h"

#include "analyzer/model/heap.h"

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
                          frame->module_offset};
}

struct caller {
    const struct frame *frame;
    int64_t time;
    uint64_t count;
};

static bool same_line(const struct frame *a, const struct frame *b)
{
    return a->file ? a->line == b->line && !g_strcmp0(a->file, b->file)
                   : a->module_offset == b->module_offset && !g_strcmp0(a->module, b->module);
}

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
               !same_line(g_array_index(callers, struct caller, at).frame, frame))
            at++;
        if (at == MOST_DISTINCT || g_strcmp0(frame->module, origin->site->module))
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
static void add_callers(struct report *report, const struct model *model,
                        const struct proposal *proposal, struct finding *finding)
{
    g_autofree struct caller *sources = g_new0(struct caller, model->source_count);
    g_autofree struct caller *all = g_new0(struct caller, model->source_count);
    for (guint i = 0; i < proposal->tally.calls->len; i++) {
        const struct call *call = &model->calls[g_array_index(proposal->tally.calls, uint32_t, i)];
        if (model_site(model, call) == proposal->site) {
            sources[call->source].time += call->end - call->start;
            sources[call->source].count++;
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
                                      sorted[i].count};
            if (!g_str_equal(related.place.description, finding->site.description))
                g_array_append_val(finding->related, related);
        }
        return;
    }
}

struct finding *describe_proposal(struct report *report, const struct model *model,
                                  const struct proposal *proposal, enum severity severity)
{
    const struct call *call = &model->calls[proposal->tally.heaviest];
    const struct origin *origin = model_origin(model, call);
    const struct range *range = model_enclosing_range(model, call);
    struct finding *finding = report_add_finding(report);
    finding->cause = proposal->cause;
    finding->severity = severity;
    finding->title = report_keep(report, proposal->title);
    finding->api = model_call_name(model, call);
    finding->site = describe_place(report, origin->site);
    finding->library_call = report_keep(report, origin->library_call);
    finding->range = report_keep(report, range ? range->name : NULL);
    finding->count = tally_count(&proposal->tally);
    finding->blocked_ns = proposal->tally.blocked;
    finding->cpu_ns = proposal->cpu_ns;
    finding->fix = report_keep(report, proposal->fix);
    finding->assumes = report_keep(report, proposal->assumes);
    finding->needs_rebuild = proposal->needs_rebuild;
    finding->cure = proposal->cure;
    for (guint i = 0; i < proposal->evidence->len; i++)
        g_ptr_array_add(finding->evidence,
                        (void *)report_keep(report, proposal->evidence->pdata[i]));
    for (size_t i = 0; i < origin->stack.depth; i++) {
        struct place place = describe_place(report, origin->stack.frames[i]);
        g_array_append_val(finding->stack, place);
    }
    for (guint i = 0; i < proposal->related->len; i++) {
        struct related_site other = g_array_index(proposal->related, struct related_site, i);
        struct related related = {other.role,
                                  describe_place(report, model->sites[other.site].origin->site)};
        if (!g_str_equal(related.place.description, finding->site.description))
            g_array_append_val(finding->related, related);
    }

    if (proposal->certainty != CERTAINTY_INFORMATION && origin->site &&
        !frame_is_interpreter(origin->site))
        add_callers(report, model, proposal, finding);
    return finding;
}
