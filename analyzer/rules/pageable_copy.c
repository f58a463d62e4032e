#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

// A synchronous copy is worth pinning for its speed alone only if it is this large.
enum {
    LEAST_CRAWLING_COPY = 256 << 10,
    LEAST_REMAKES = 4
};

static bool is_pageable(const struct model *model, const struct call *call, const struct step *step)
{
    (void)step;
    // A value that a library returns lands in memory of its own, which the user cannot pin.
    return (call->marks & MARK_PAGEABLE) &&
           !(model_origin(model, call)->traits & LIBRARY_RETURNS_VALUE) &&
           (model_bytes(model, call) >= LEAST_CRAWLING_COPY ||
            ((call_type(call)->traits & TRAIT_ASYNC) && call->wait != WAIT_NONE));
}

static struct proposal *propose_pinning(struct inquiry *inquiry, uint32_t site, bool deferred)
{
    struct tally tally = {0};
    if (!tally_site(inquiry, site, ROLE_BIT(ROLE_COPY), is_pageable, &tally))
        return NULL;
    // The remedy for filling a new container or handle is to make it once, which is so already.
    if ((model_origin(inquiry->model, &inquiry->model->calls[tally.heaviest])->traits &
         LIBRARY_OWNS_MEMORY) &&
        tally_count(&tally) < LEAST_REMAKES) {
        tally_clear(&tally);
        return NULL;
    }
    struct proposal *proposal = propose(inquiry, CAUSE_PAGEABLE_COPY, site, &tally);
    const struct call *call = proposal_call(inquiry, proposal);
    enum need need = tally_need(&proposal->tally);
    bool download = call->direction == TRACE_DEVICE_TO_HOST;
    bool unblocks = (call_type(call)->traits & TRAIT_ASYNC) && (deferred || !need) &&
                    !model_origin(inquiry->model, call)->library;
    proposal_edit(proposal, site, deferred ? EDIT_PIN | EDIT_DEFER : EDIT_PIN);
    set_text(&proposal->title,
             unblocks ? "%s %s pageable memory blocks the host"
                      : "%s copies slowly %s pageable memory",
             evidence_subject(inquiry, proposal), download ? "into" : "from");
    proposal->needs_repeating = !unblocks;
    if (!unblocks) {
        proposal->weight = proposal->tally.on_gpu;
        proposal->evident = false;
    }
    evidence_held_host(inquiry, proposal);
    evidence_pinned_rate(inquiry, proposal);
    set_text(&proposal->fix, "allocate the %s with cudaMallocHost%s.",
             download ? "destination" : "source",
             !(call_type(call)->traits & TRAIT_ASYNC) ? ", once, in place of malloc or new"
             : download ? ", and wait for the stream before reading it"
                        : ", and wait for the stream before changing it");
    set_text(&proposal->assumes, "%s",
             !unblocks
                 ? "the buffer is pinned once; pinning it for each copy costs more than it saves."
             : download ? "the host does not need each result before its next call."
                        : "the host does not change the buffer before the copy has run.");
    if (deferred)
        evidence_needed(inquiry, proposal, need);
    proposal_take_advice(inquiry, proposal, ADVICE_PAGEABLE);
    return proposal;
}

void rule_pageable_copy(struct inquiry *inquiry, uint32_t site)
{
    const struct proposal *proposal = propose_pinning(inquiry, site, false);
    if (proposal && tally_need(&proposal->tally) &&
        (call_type(proposal_call(inquiry, proposal))->traits & TRAIT_ASYNC))
        propose_pinning(inquiry, site, true);
}
