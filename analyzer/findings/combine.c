#include "analyzer/findings/combine.h"

#include "analyzer/base/heap.h"
#include "analyzer/thresholds.h"

// By zone and site, with the proposal that should speak for each site first.
static int compare_proposals(const void *left, const void *right)
{
    const struct proposal *a = *(void *const *)left, *b = *(void *const *)right;
    return a->stands_alone != b->stands_alone ? COMPARE(a->stands_alone, b->stands_alone)
           : a->zone != b->zone               ? COMPARE(a->zone, b->zone)
           : a->site != b->site               ? COMPARE(a->site, b->site)
           : a->certainty != b->certainty     ? COMPARE(a->certainty, b->certainty)
                                              : COMPARE(b->weight, a->weight);
}

static void join_fixes(struct proposal *lead, const struct proposal *other)
{
    if (proposal_take_joint_advice(lead, other) || proposal_has_remedy(lead, other))
        return;
    set_text(&lead->fix, "%s Also %s", lead->fix, other->fix);
    g_ptr_array_add(lead->remedies, other->remedies->pdata[0]);
    lead->topics = lead->topics && other->topics ? lead->topics | other->topics : 0;
}

// A library call may need two changes. For a plain CUDA call, the leading fix covers the rest.
static void absorb(struct proposal *lead, const struct proposal *other)
{
    g_array_append_vals(lead->edits, other->edits->data, other->edits->len);
    g_array_append_vals(lead->former_names, other->former_names->data, other->former_names->len);
    for (guint i = 0; i < other->related->len; i++) {
        struct related_site related = g_array_index(other->related, struct related_site, i);
        proposal_relate(lead, related.role, related.site);
    }
    if (lead->reach == REACH_PART && !other->is_implied)
        join_fixes(lead, other);
    if (!lead->data_statement && other->data_statement)
        proposal_state(lead, other->basis, other->buffer, "%s", other->data_statement);
    if (other->worth_a_mention)
        proposal_say(lead, "%s", (const char *)other->evidence->pdata[0]);
}

void combine_proposals(GPtrArray *proposals)
{
    g_ptr_array_sort(proposals, compare_proposals);
    guint kept = 0;
    struct proposal **all = (struct proposal **)proposals->pdata;
    for (guint i = 0; i < proposals->len; i++) {
        struct proposal *proposal = all[i], *last = kept ? all[kept - 1] : NULL;
        bool shares_site = last && !proposal->stands_alone && last->site == proposal->site &&
                           last->zone == proposal->zone;
        if (shares_site && last->certainty == proposal->certainty) {
            if (last->reach != REACH_REPLACES)
                absorb(last, proposal);
            continue;
        }
        // The less certain fix is priced on top of the other.
        if (shares_site) {
            g_array_append_vals(proposal->edits, last->edits->data, last->edits->len);
            proposal_take_joint_advice(proposal, last);
        }
        all[i] = all[kept];
        all[kept++] = proposal;
    }
    g_ptr_array_set_size(proposals, (gint)kept);
}

void demote_one_offs(GPtrArray *proposals, int64_t least_weight)
{
    for (guint i = proposals->len; i-- > 0;) {
        struct proposal *proposal = proposals->pdata[i];
        bool once = proposal->needs_repeating && tally_count(&proposal->tally) < LEAST_ITERATIONS;
        if (cause_types[proposal->cause]->warns_at_start_up || (!once && !proposal->one_off))
            continue;
        proposal->may_not_pay = once;
        if (once && proposal->certainty == CERTAINTY_SURE)
            set_text(
                &proposal->assumes,
                "the buffer is pinned anyway, or is copied more often. Pinning it for this alone costs about what it saves.");
        proposal->certainty = CERTAINTY_CONDITIONAL;
        proposal_say(
            proposal,
            proposal->one_off
                ? "This is not part of the main loop, so it matters less the longer the program runs."
                : "This happens only a few times.");
        if (proposal->weight < least_weight)
            g_ptr_array_remove_index(proposals, i);
    }
}
