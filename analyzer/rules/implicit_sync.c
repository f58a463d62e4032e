#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

static bool is_reseeding(const struct model *model, const struct call *call,
                         const struct step *step)
{
    (void)model;
    return (step->flags & STEP_RESEEDS) && call->wait != WAIT_NONE;
}

static bool is_hidden_wait(const struct model *model, const struct call *call,
                           const struct step *step)
{
    enum call_role role = call_role(call);
    return call->wait == WAIT_CONTEXT && !(step->flags & STEP_ONLY_HELD) &&
           role != ROLE_DEVICE_SYNC && role != ROLE_LOAD && role != ROLE_CONTEXT_DESTROY &&
           model_waited(model, call);
}

static void propose_seeding_once(struct inquiry *inquiry, uint32_t site)
{
    struct tally tally = {0};
    if (!tally_site(inquiry, site, ROLE_BIT(ROLE_DEVICE_SYNC) | ROLE_BIT(ROLE_STREAM_SYNC),
                    is_reseeding, &tally))
        return;
    struct proposal *proposal = propose(inquiry, CAUSE_IMPLICIT_SYNC, site, &tally);
    proposal_edit(proposal, site, EDIT_SEED_ONCE);
    set_text(&proposal->title, "%s seeds its generator again and waits for the whole GPU",
             evidence_subject(inquiry, proposal));
    evidence_held_host(inquiry, proposal);
    set_text(&proposal->assumes, "the program may draw one continuing sequence of numbers.");
    proposal_take_advice(inquiry, proposal, ADVICE_WAIT);
}

void rule_implicit_sync(struct inquiry *inquiry, uint32_t site)
{
    propose_seeding_once(inquiry, site);
    struct tally tally = {0};
    if (!tally_site(inquiry, site, ~WORK_ROLES, is_hidden_wait, &tally))
        return;
    struct proposal *proposal = propose(inquiry, CAUSE_IMPLICIT_SYNC, site, &tally);
    const struct call *call = proposal_call(inquiry, proposal);
    bool releases = call_role(call) == ROLE_FREE;
    bool reused = tally_step(inquiry, &proposal->tally, 0)->flags & STEP_POOLABLE;
    proposal_edit(proposal, site, EDIT_UNBLOCK);
    if (model_origin(inquiry->model, call)->library && releases)
        set_text(&proposal->title, "%s frees memory, which waits for the whole GPU",
                 evidence_subject(inquiry, proposal));
    else
        set_text(&proposal->title, "%s waits for the whole GPU",
                 evidence_subject(inquiry, proposal));
    evidence_held_host(inquiry, proposal);
    if (!releases)
        set_text(&proposal->fix, "make this call during set-up, while the GPU is idle.");
    else if (!reused)
        set_text(&proposal->fix, "release the memory later, once the GPU's work is done.");
    else if (call_type(call)->traits & TRAIT_PINNED)
        set_text(
            &proposal->fix,
            "pin a buffer for each stream once and reuse it, waiting for its stream before it is written again.");
    set_text(&proposal->assumes, "the program does not rely on this call to wait for its results.");
    proposal_take_advice(inquiry, proposal, ADVICE_ALLOCATION);
}
