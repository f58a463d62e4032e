#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

static bool blocks(const struct model *model, const struct call *call, const struct step *step)
{
    (void)model, (void)step;
    return call->wait != WAIT_NONE;
}

void rule_launch_blocking(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {
        CAUSE_LAUNCH_BLOCKING, ROLE_BIT(ROLE_LAUNCH) | ROLE_BIT(ROLE_GRAPH_LAUNCH), blocks,
        .weigh = model_waited, .site_edits = EDIT_ASYNC_LAUNCHES};
    struct proposal *proposal =
        inquiry->model->launch_blocking ? propose_spread(inquiry, &fault) : NULL;
    if (!proposal)
        return;
    proposal->evident = true;
    proposal->needs_rebuild = false;
    set_text(&proposal->title, "CUDA_LAUNCH_BLOCKING=1 makes every launch wait");
    evidence_held_host(inquiry, proposal);
    set_text(&proposal->assumes, "the program is correct without it, and does not set it itself.");
}
