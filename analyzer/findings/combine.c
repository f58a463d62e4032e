#include "analyzer/findings/combine.h"

#include <string.h>

#include "analyzer/model/heap.h"
#include "analyzer/model/units.h"

enum {
    LEAST_LOOP_COUNT = 4,
    MAIN_SITE_SHARE = 20,
    START_UP_SHARE = 10
};

// By site, with the proposal that should speak for each site first.
static int compare_proposals(const void *left, const void *right)
{
    const struct proposal *a = *(void *const *)left, *b = *(void *const *)right;
    return a->stands_alone != b->stands_alone ? COMPARE(a->stands_alone, b->stands_alone)
           : a->site != b->site               ? COMPARE(a->site, b->site)
           : a->certainty != b->certainty     ? COMPARE(a->certainty, b->certainty)
                                              : COMPARE(b->weight, a->weight);
}

// A library call may need two changes. For a plain CUDA call, the leading fix covers the rest.
static void absorb(const struct model *model, struct proposal *lead, const struct proposal *other)
{
    g_array_append_vals(lead->edits, other->edits->data, other->edits->len);
    for (guint i = 0; i < other->related->len; i++) {
        struct related_site related = g_array_index(other->related, struct related_site, i);
        proposal_relate(lead, related.role, related.site);
    }
    bool covered =
        lead->cause == CAUSE_SMALL_COPIES || lead->cause == CAUSE_BLOCKING_COPY ||
        (!model->sites[lead->site].origin->library &&
         (other->cause == CAUSE_ALLOCATION_CHURN || lead->cause == CAUSE_ALLOCATION_CHURN));
    if (!covered && !strstr(lead->fix, other->fix))
        set_text(&lead->fix, "%s Also %s", lead->fix, other->fix);
    if (other->cause == CAUSE_ALLOCATION_CHURN && other->weight > model->elapsed / 50)
        proposal_say(lead, "%s", (const char *)other->evidence->pdata[0]);
}

void combine_proposals(const struct model *model, GPtrArray *proposals)
{
    g_ptr_array_sort(proposals, compare_proposals);
    guint kept = 0;
    struct proposal **all = (struct proposal **)proposals->pdata;
    for (guint i = 0; i < proposals->len; i++) {
        struct proposal *proposal = all[i], *last = kept ? all[kept - 1] : NULL;
        bool shares_site = last && !proposal->stands_alone && last->site == proposal->site;
        if (shares_site && last->certainty == proposal->certainty) {
            // Merging copies is the whole fix; what else might be done to each no longer applies.
            if (last->cause != CAUSE_SMALL_COPIES)
                absorb(model, last, proposal);
            continue;
        }
        if (shares_site)
            g_array_append_vals(proposal->edits, last->edits->data, last->edits->len);
        all[i] = all[kept];
        all[kept++] = proposal;
    }
    g_ptr_array_set_size(proposals, (gint)kept);
}

static bool is_gatherable(const struct proposal *proposal)
{
    return proposal->certainty == CERTAINTY_SURE && !proposal->stands_alone;
}

bool gather_alike(GPtrArray *proposals)
{
    struct proposal **all = (struct proposal **)proposals->pdata, *lead = NULL;
    for (guint i = 0; i < proposals->len; i++)
        if (is_gatherable(all[i]) && (!lead || all[i]->weight > lead->weight))
            lead = all[i];
    guint kept = 0;
    for (guint i = 0; i < proposals->len; i++) {
        struct proposal *other = all[i];
        if (other == lead || !is_gatherable(other) || other->cause != lead->cause ||
            !g_str_equal(other->fix, lead->fix)) {
            all[i] = all[kept];
            all[kept++] = other;
            continue;
        }
        g_array_append_vals(lead->edits, other->edits->data, other->edits->len);
        g_array_append_vals(lead->tally.calls, other->tally.calls->data, other->tally.calls->len);
        lead->tally.blocked += other->tally.blocked;
        lead->weight += other->weight;
        proposal_relate(lead, "also at", other->site);
    }
    guint others = proposals->len - kept;
    g_ptr_array_set_size(proposals, (gint)kept);
    if (others)
        proposal_say(
            lead,
            "The same happens at %s other place%s. None is worth much alone; the saving is for them all.",
            COUNT(others), PLURAL(others));
    return others;
}

// The main loop is made of the sites that repeat and have a fair share of the GPU's time.
static struct interval find_steady_state(const struct model *model)
{
    g_autofree int64_t *times = g_new0(int64_t, model->site_count);
    g_autofree uint32_t *counts = g_new0(uint32_t, model->source_count);
    g_autofree bool *repeats = g_new0(bool, model->site_count);
    int64_t total = 0;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (!(call->marks & MARK_WORK) || !call->operation_count)
            continue;
        int64_t time = call->gpu_end - call->gpu_start;
        total += call_role(call) == ROLE_COPY &&
                         model->sites[model_site(model, call)].call_count < LEAST_LOOP_COUNT
                     ? 0
                     : time;
        times[model_site(model, call)] += time;
        repeats[model_site(model, call)] |= ++counts[call->source] >= LEAST_LOOP_COUNT;
    }
    struct interval span = {INT64_MAX, 0, NONE};
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        uint32_t site = model_site(model, call);
        if (repeats[site] && times[site] > total / MAIN_SITE_SHARE) {
            span.start = MIN(span.start, call->start);
            span.end = MAX(span.end, call->end);
        }
    }
    return span;
}

static bool lies_outside(const struct model *model, const struct proposal *proposal,
                         struct interval time)
{
    const GArray *calls = proposal->tally.calls;
    for (guint i = 0; i < calls->len; i++) {
        const struct call *call = &model->calls[g_array_index(calls, uint32_t, i)];
        if (call->end >= time.start && call->start <= time.end)
            return false;
    }
    return time.start < time.end;
}

void demote_start_up(const struct model *model, GPtrArray *proposals)
{
    struct interval steady = find_steady_state(model);
    for (guint i = proposals->len; i-- > 0;) {
        struct proposal *proposal = proposals->pdata[i];
        bool once = proposal->needs_repeating && tally_count(&proposal->tally) < LEAST_LOOP_COUNT;
        // Reading results element by element is a loop of its own, with little time on the GPU.
        bool own_loop = proposal->cause == CAUSE_SMALL_COPIES &&
                        proposal->tally.in_calls >= model->elapsed / START_UP_SHARE;
        if (proposal->certainty == CERTAINTY_INFORMATION || proposal->cause == CAUSE_JIT_COMPILE ||
            own_loop || (!once && !lies_outside(model, proposal, steady)))
            continue;
        if (once && proposal->certainty == CERTAINTY_SURE)
            set_text(
                &proposal->assumes,
                "the buffer is pinned anyway, or is copied more often. Pinning it for this alone costs about what it saves.");
        proposal->certainty = CERTAINTY_CONDITIONAL;
        proposal_say(
            proposal,
            "This is not part of the main loop, so it matters less the longer the program runs.");
        if (proposal->weight < model->elapsed / START_UP_SHARE)
            g_ptr_array_remove_index(proposals, i);
    }
}
