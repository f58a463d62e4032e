#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

static bool loads_code(const struct model *model, const struct call *call, const struct step *step)
{
    (void)step;
    return (call->marks & MARK_FIRST_LAUNCH) ||
           (call_role(call) == ROLE_LOAD && model_waited(model, call));
}

static int64_t delay_by_loading(const struct model *model, const struct call *call)
{
    if (call_role(call) == ROLE_LOAD)
        return model_waited(model, call);
    return call->reason == REASON_FIRST_LAUNCH
               ? model->calls[call->blocker].gpu_end - model->calls[call->blocker].gpu_start
               : 0;
}

void rule_lazy_loading(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {
        CAUSE_LAZY_LOADING, ROLE_BIT(ROLE_LAUNCH) | ROLE_BIT(ROLE_LOAD), loads_code,
        .weigh = delay_by_loading, .site_edits = EDIT_PRELOAD};
    struct proposal *proposal = propose_spread(inquiry, &fault);
    if (!proposal)
        return;
    uint32_t count = tally_count(&proposal->tally);
    proposal->evident = true;
    proposal->needs_rebuild = false;
    proposal->cure = "eager-loading";
    set_text(&proposal->title, "a kernel's first launch waits for the work already running");
    proposal_say(
        proposal,
        "%s call%s loaded code on first use, which waits for all earlier GPU work. This happens once for each kernel.",
        COUNT(count), PLURAL(count));
    set_text(&proposal->assumes, "the loading moves to start-up, where it is not counted.");
}
