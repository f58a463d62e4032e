#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

static bool is_blocking_copy(const struct model *model, const struct call *call,
                             const struct step *step)
{
    (void)step;
    return call->wait != WAIT_NONE && !(call_type(call)->traits & TRAIT_ASYNC) &&
           !(model_origin(model, call)->traits & (LIBRARY_RETURNS_VALUE | LIBRARY_OWNS_MEMORY));
}

void rule_blocking_copy(struct inquiry *inquiry, uint32_t site)
{
    struct tally tally = {0};
    if (!tally_site(inquiry, site, ROLE_BIT(ROLE_COPY), is_blocking_copy, &tally))
        return;
    struct proposal *proposal = propose(inquiry, CAUSE_BLOCKING_COPY, site, &tally);
    const struct call *call = proposal_call(inquiry, proposal);
    enum need need = tally_need(&proposal->tally);
    bool download = call->direction == TRACE_DEVICE_TO_HOST;
    proposal_edit(proposal, site, (need ? EDIT_DEFER : EDIT_UNBLOCK) | EDIT_NEIGHBOUR_STREAM);
    set_text(&proposal->title, "%s holds the host until the GPU has caught up",
             evidence_subject(inquiry, proposal));
    proposal->needs_repeating = call->marks & MARK_PAGEABLE;
    evidence_held_host(inquiry, proposal);
    evidence_pinned_rate(inquiry, proposal);
    set_text(
        &proposal->fix,
        "use %sAsync on the stream of the work that %s the data%s, and wait for that stream before %s the buffer.",
        model_call_name(inquiry->model, call), download ? "makes" : "uses",
        call->marks & MARK_PAGEABLE ? ", with a buffer from cudaMallocHost" : "",
        download ? "reading" : "changing");
    set_text(&proposal->assumes, "%s",
             download ? "the host does not need each result before its next call."
                      : "work on other streams does not need the uploaded data.");
    if (need)
        evidence_needed(inquiry, proposal, need);
    proposal_take_advice(inquiry, proposal, ADVICE_WAIT);
}
