#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

static bool took_time(const struct model *model, const struct call *call, const struct step *step)
{
    (void)model, (void)step;
    return (call->marks & MARK_WORK) && call->gpu_end > call->gpu_start;
}

void rule_host_function(struct inquiry *inquiry, uint32_t site)
{
    struct tally tally = {0};
    if (!tally_site(inquiry, site, ROLE_BIT(ROLE_HOST_FUNCTION), took_time, &tally))
        return;
    struct proposal *proposal = propose(inquiry, CAUSE_HOST_FUNCTION, site, &tally);
    uint32_t count = tally_count(&proposal->tally);
    proposal_edit(proposal, site, EDIT_SIDE_STREAM);
    proposal->weight = proposal->tally.on_gpu;
    set_text(&proposal->title, "the callback of %s holds up its stream",
             evidence_subject(inquiry, proposal));
    proposal_say(
        proposal,
        "%s callback%s kept the stream's next work waiting for about %s, going by the gaps on the GPU.",
        COUNT(count), PLURAL(count), DURATION(proposal->weight));
    set_text(&proposal->assumes,
             "the later work neither needs the callback's result nor overwrites its input.");
    proposal_take_advice(inquiry, proposal, ADVICE_WAIT);
}
