#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

enum {
    LEAST_COPIES = 16
};

static bool is_mergeable(const struct model *model, const struct call *call,
                         const struct step *step)
{
    (void)model, (void)call;
    return step->flags & (STEP_MERGED | STEP_ENDS_MERGE);
}

void rule_small_copies(struct inquiry *inquiry, uint32_t site)
{
    struct tally tally = {0};
    if (!tally_site(inquiry, site, ROLE_BIT(ROLE_COPY), is_mergeable, &tally) ||
        tally_count(&tally) < LEAST_COPIES) {
        tally_clear(&tally);
        return;
    }
    struct proposal *proposal = propose(inquiry, CAUSE_SMALL_COPIES, site, &tally);
    uint32_t count = tally_count(&proposal->tally), scattered = 0;
    for (uint32_t i = 0; i < count; i++)
        scattered += !!(tally_step(inquiry, &proposal->tally, i)->flags & STEP_SCATTERED);
    proposal_edit(proposal, site, EDIT_MERGE);
    // One copy in place of many also ends their waits and their staging.
    proposal->weight = 2 * proposal->tally.in_calls;
    proposal->evident = true;
    set_text(&proposal->title, "%s makes many small copies", evidence_subject(inquiry, proposal));
    proposal_say(proposal, "%s copies of %s, one after another, spent %s in calls to move %s.",
                 COUNT(count), BYTES(proposal->tally.bytes / MAX(count, 1)),
                 DURATION(proposal->tally.in_calls), BYTES(proposal->tally.bytes));
    if (2 * scattered > count)
        set_text(
            &proposal->fix,
            "gather the pieces in one buffer and copy that, or use cudaMemcpy2DAsync or cudaMemcpyBatchAsync.");
    set_text(&proposal->assumes, "no copy depends on the one before it%s.",
             2 * scattered > count ? ", and gathering costs little" : "");
    proposal_take_advice(inquiry, proposal, ADVICE_MANY_CALLS);
}
