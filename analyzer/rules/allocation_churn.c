#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

enum {
    LEAST_REPEATS = 2
};

static bool is_poolable(const struct model *model, const struct call *call, const struct step *step)
{
    (void)model, (void)call;
    return step->flags & STEP_POOLABLE;
}

// An allocation and its release are blamed on the release if that waited, else on the allocation.
void rule_allocation_churn(struct inquiry *inquiry, uint32_t site)
{
    const struct model *model = inquiry->model;
    uint32_t release = inquiry->program->release_sites[site];
    struct tally tally = {0};
    if (release == NONE ||
        !tally_site(inquiry, site, ROLE_BIT(ROLE_ALLOCATE), is_poolable, &tally) ||
        tally_count(&tally) < LEAST_REPEATS) {
        tally_clear(&tally);
        return;
    }
    uint32_t allocations = tally_count(&tally), allocation = tally.heaviest;
    uint64_t bytes = tally.bytes;
    tally_site(inquiry, release, ROLE_BIT(ROLE_FREE), is_poolable, &tally);
    bool waited = tally.blocked > tally.in_calls / 10;
    if (!waited)
        tally.heaviest = allocation;
    struct proposal *proposal = propose(inquiry, CAUSE_ALLOCATION_CHURN,
                                        model_site(model, &model->calls[tally.heaviest]), &tally);
    // What a container does on being made goes with it, out of the loop.
    bool owns = model_origin(model, &model->calls[allocation])->traits & LIBRARY_OWNS_MEMORY;
    proposal_edit(proposal, site,
                  owns ? EDIT_POOL | EDIT_UNBLOCK | EDIT_NEIGHBOUR_STREAM : EDIT_POOL);
    proposal_edit(proposal, release, EDIT_POOL);
    proposal_relate(proposal, "allocated at", site);
    proposal_relate(proposal, "released at", release);
    proposal->weight = 0;
    for (guint i = 0; i < proposal->tally.calls->len; i++) {
        const struct step *step = tally_step(inquiry, &proposal->tally, i);
        proposal->weight += (int64_t)(step->cost + step->tail);
    }
    proposal->evident = true;
    set_text(&proposal->title,
             model_origin(model, proposal_call(inquiry, proposal))->library
                 ? "%s allocates and releases memory each time"
                 : "%s is part of a loop that allocates and releases memory",
             evidence_subject(inquiry, proposal));
    proposal_say(proposal,
                 "%s allocations of %s and their releases took %s, apart from any waiting.",
                 COUNT(allocations), BYTES(bytes / allocations), DURATION(proposal->weight));
    set_text(
        &proposal->assumes,
        "there is memory enough to keep the buffers, and the program does not rely on the release to wait.");
    proposal_take_advice(inquiry, proposal, ADVICE_ALLOCATION);
}

static bool refills_pool(const struct model *model, const struct call *call,
                         const struct step *step)
{
    (void)model, (void)call;
    return step->flags & STEP_REFILLS_POOL;
}

// A pool that was told to keep its memory is not being emptied, whatever its calls cost.
static bool keeps_pool(const struct model *model)
{
    enum {
        RELEASE_THRESHOLD = 4
    };
    uint64_t threshold = 0, largest = 0;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        const struct arguments *arguments = model_arguments(model, call);
        if (call_role(call) == ROLE_POOL_ATTRIBUTE && !call->result &&
            arguments->detail == RELEASE_THRESHOLD)
            threshold = arguments->amount;
        else if (call_role(call) == ROLE_ALLOCATE && (call_type(call)->traits & TRAIT_ASYNC))
            largest = MAX(largest, arguments->amount);
    }
    return threshold >= largest || model_has_cure(model, CURE_KEEP_POOL);
}

void rule_emptied_pool(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {CAUSE_ALLOCATION_CHURN, ROLE_BIT(ROLE_ALLOCATE),
                                              refills_pool, .weigh = time_in_call};
    struct proposal *proposal = keeps_pool(inquiry->model) ? NULL : propose_spread(inquiry, &fault);
    if (!proposal)
        return;
    proposal_edit(proposal, NONE, EDIT_KEEP_POOL);
    proposal->evident = true;
    proposal->cure = CURE_KEEP_POOL;
    set_text(&proposal->title, "the pool behind %s is emptied at each synchronization",
             evidence_subject(inquiry, proposal));
    uint32_t count = tally_count(&proposal->tally);
    proposal_say(
        proposal,
        "%s allocation%s had to map memory again, which took %s; giving it back slowed the waits too.",
        COUNT(count), PLURAL(count), DURATION(proposal->weight));
    set_text(&proposal->fix,
             "raise the pool's cudaMemPoolAttrReleaseThreshold with cudaMemPoolSetAttribute.");
    set_text(&proposal->assumes, "no other process needs the memory that the pool then keeps.");
}
