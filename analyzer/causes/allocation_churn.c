#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/rewrites.h"
#include "analyzer/thresholds.h"

enum {
    POOL_CALL = 10000
};

static bool is_poolable(const struct step_view *at)
{
    return step_lifetime(at) == LIFETIME_REALLOCATED;
}

// An allocation and its release are blamed on the release if that waited, else on the allocation.
static void find_allocation_churn(struct scan *scan, uint32_t site)
{
    const struct model *model = scan->model;
    uint32_t release = scan->program->memory->release_sites[site];
    struct tally tally = {0};
    if (release == NONE ||
        !tally_site(scan, site, (struct selection){ROLE_BIT(ROLE_ALLOCATE), is_poolable}, &tally) ||
        tally_count(&tally) < LEAST_REALLOCATIONS) {
        tally_clear(&tally);
        return;
    }
    uint32_t allocations = tally_count(&tally), allocation = tally.heaviest;
    uint64_t bytes = tally.bytes;
    tally_site(scan, release, (struct selection){ROLE_BIT(ROLE_FREE), is_poolable}, &tally);
    bool waited = (double)tally.blocked > TRIFLE_SHARE * (double)tally.in_calls;
    if (!waited)
        tally.heaviest = allocation;
    struct proposal *proposal = propose(scan, CAUSE_ALLOCATION_CHURN,
                                        model_site(model, &model->calls[tally.heaviest]), &tally);
    proposal_edit(proposal, site, &keep_buffer);
    proposal_edit(proposal, release, &keep_buffer);
    // What a container does on being made goes with it, out of the loop.
    if (model_origin(model, &model->calls[allocation])->traits & LIBRARY_OWNS_MEMORY) {
        proposal_edit(proposal, site, &drop_wait);
        proposal_edit(proposal, site, &use_neighbouring_stream);
    }
    // In the user's own code, the buffer can be kept in only one way.
    proposal->is_implied = !model->sites[proposal->site].origin->library;
    proposal->reach = proposal->is_implied ? REACH_COVERS : REACH_PART;
    proposal_relate(proposal, "allocated at", site);
    proposal_relate(proposal, "released at", release);
    proposal->weight = 0;
    for (guint i = 0; i < proposal->tally.calls->len; i++) {
        struct step_view at = tally_view(scan, &proposal->tally, i);
        proposal->weight += scan_scaled(scan, at.call, (int64_t)(at.step->cost + at.step->tail));
    }
    proposal->evident = true;
    proposal->worth_a_mention = scan_takes(scan, proposal->weight, WORTHWHILE_SHARE);
    set_text(&proposal->title,
             model_origin(model, proposal_call(scan, proposal))->library
                 ? "%s allocates and releases memory each time"
                 : "%s is part of a loop that allocates and releases memory",
             evidence_subject(scan, proposal));
    proposal_say(proposal, "%s allocations%s%s and their releases took %s, apart from any waiting.",
                 COUNT(allocations), bytes ? " of " : "", bytes ? BYTES(bytes / allocations) : "",
                 DURATION(proposal->weight));
    set_text(
        &proposal->assumes,
        "there is memory enough to keep the buffers, and the program does not rely on the release to wait.");
    proposal_take_advice(scan, proposal, ADVICE_ALLOCATION);
}

static bool refills_pool(const struct step_view *at)
{
    return step_lifetime(at) == LIFETIME_REFILLS_POOL;
}

static void spare_pool_time(const struct step_view *at, struct action *action)
{
    if (step_lifetime(at) == LIFETIME_EMPTIES_POOL)
        action->tail = MIN(action->tail, POOL_CALL);
    else if (refills_pool(at))
        action_take_time(action, MAX(action->cost + action->tail - POOL_CALL, 0));
}

const struct rewrite keep_pool = {"keep-pool", REWRITE_REPLACES, spare_pool_time};

// A pool that was told to keep its memory is not being emptied, whatever its calls cost.
static bool keeps_pool(const struct model *model)
{
    enum {
        RELEASE_THRESHOLD = 4
    };
    uint64_t threshold = model->recorded_from ? UINT64_MAX : 0; // as it may be, before a window
    uint64_t largest = 1;                                       // an import has no sizes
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

static void find_emptied_pool(struct scan *scan)
{
    static const struct spread_fault fault = {
        CAUSE_ALLOCATION_CHURN, {ROLE_BIT(ROLE_ALLOCATE), refills_pool}, .weigh = time_in_call};
    struct proposal *proposal = keeps_pool(scan->model) ? NULL : propose_spread(scan, &fault);
    if (!proposal)
        return;
    proposal_edit_everywhere(scan, proposal, &keep_pool);
    proposal->evident = true;
    proposal->cure = CURE_KEEP_POOL;
    set_text(&proposal->title, "the pool behind %s is emptied at each synchronization",
             evidence_subject(scan, proposal));
    uint32_t count = tally_count(&proposal->tally);
    proposal_say(
        proposal,
        "%s allocation%s had to map memory again, which took %s; giving it back slowed the waits too.",
        COUNT(count), PLURAL(count), DURATION(proposal->weight));
    proposal_fix(proposal,
                 "raise the pool's cudaMemPoolAttrReleaseThreshold with cudaMemPoolSetAttribute.");
    set_text(&proposal->assumes, "no other process needs the memory that the pool then keeps.");
}

const struct cause_type allocation_churn_cause = {
    .name = "allocation-churn",
    .summary = "Allocating and releasing in a loop cost time, or a pool was emptied at each sync.",
    .example = "cudaMalloc(&scratch, bytes);  // in every step\n"
               "step(scratch); cudaFree(scratch);",
    .fix =
        "allocate once, outside the loop, and reuse the buffer; streams or threads that run together need one each.",
    .find_at_site = find_allocation_churn,
    .find_in_run = find_emptied_pool,
};
