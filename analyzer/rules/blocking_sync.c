#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

static bool is_wait(const struct model *model, const struct call *call, const struct step *step)
{
    (void)step;
    unsigned traits = model_origin(model, call)->traits;
    if (traits & LIBRARY_RETURNS_VALUE)
        return is_explicit_wait(call) || (call_role(call) == ROLE_COPY && call->wait != WAIT_NONE);
    return is_explicit_wait(call) && !(traits & (LIBRARY_RESEEDS | LIBRARY_OWNS_MEMORY));
}

// Two folk remedies for serial streams, and whether either would have helped.
static void clear_the_usual_suspects(const struct inquiry *inquiry, struct proposal *proposal)
{
    const struct model *model = inquiry->model;
    int64_t queued = 0, pageable = 0;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (!(call->marks & MARK_IN_SCOPE) || call_role(call) != ROLE_COPY)
            continue;
        queued += call->reason == REASON_COPY_ENGINE ? evidence_delay(call) : 0;
        pageable += call->marks & MARK_PAGEABLE ? call->gpu_end - call->gpu_start : 0;
    }
    bool engines_matter = queued > model->elapsed / 20,
         memory_matters = pageable > model->elapsed / 20;
    if (!engines_matter && !memory_matters)
        proposal_say(
            proposal,
            "Neither the copy engines nor pageable memory were a limit: more engines or pinned memory would not help.");
    else if (engines_matter)
        proposal_say(proposal, "The copy engines were a limit too: copies waited %s for one.",
                     DURATION(queued));
    else
        proposal_say(proposal,
                     "The copy engines were no limit, but pageable memory was: its copies took %s.",
                     DURATION(pageable));
}

static void propose_returned_value(struct inquiry *inquiry, struct proposal *proposal)
{
    proposal_edit(proposal, proposal->site,
                  EDIT_DEFER | EDIT_STAY_ON_DEVICE | EDIT_POOL | EDIT_NEIGHBOUR_STREAM);
    set_text(&proposal->title, "%s waits for the GPU to return its value",
             evidence_subject(inquiry, proposal));
    set_text(&proposal->assumes, "the host does not need each value before its next call.");
    // A program that spreads such calls over streams means them to overlap.
    uint32_t count = tally_count(&proposal->tally), changes = 0;
    for (uint32_t i = 1; i < count; i++) {
        const struct call *before = tally_call(inquiry, &proposal->tally, i - 1);
        const struct call *call = tally_call(inquiry, &proposal->tally, i);
        changes += before->thread == call->thread && before->stream != call->stream;
    }
    proposal->evident = changes && 8 * changes >= count;
    if (!proposal->evident)
        proposal->certainty = CERTAINTY_CONDITIONAL;
}

static void propose_dropping(struct inquiry *inquiry, struct proposal *proposal)
{
    const struct call *call = proposal_call(inquiry, proposal);
    const struct origin *origin = model_origin(inquiry->model, call);
    enum need need = tally_need(&proposal->tally);
    bool orders =
        program_step(inquiry->program, proposal->tally.heaviest)->flags & STEP_ORDERS_STREAMS;
    proposal_edit(proposal, proposal->site, need ? EDIT_DEFER : EDIT_UNBLOCK);
    set_text(&proposal->title,
             role_is_query(call_role(call)) ? "a loop of %s holds the host"
             : origin->library && !(origin->traits & LIBRARY_IS_WAIT)
                 ? "%s waits for the GPU before it returns"
                 : "%s holds the host while there is more to do",
             evidence_subject(inquiry, proposal));
    if (orders)
        set_text(
            &proposal->fix,
            "order the two streams on the GPU instead: record an event on the first, and cudaStreamWaitEvent for it on the second.");
    set_text(
        &proposal->assumes, "%s",
        orders || inquiry->stream_count < 2
            ? "the host code that follows needs nothing from the awaited work."
            : "the work on different streams is independent, and the host needs no result here.");
    if (need)
        evidence_needed(inquiry, proposal, need);
}

void rule_blocking_sync(struct inquiry *inquiry, uint32_t site)
{
    const uint32_t roles = ROLE_BIT(ROLE_STREAM_SYNC) | ROLE_BIT(ROLE_EVENT_SYNC) |
                           ROLE_BIT(ROLE_DEVICE_SYNC) | ROLE_BIT(ROLE_STREAM_QUERY) |
                           ROLE_BIT(ROLE_EVENT_QUERY) | ROLE_BIT(ROLE_COPY);
    struct tally tally = {0};
    if (!tally_site(inquiry, site, roles, is_wait, &tally))
        return;
    struct proposal *proposal = propose(inquiry, CAUSE_BLOCKING_SYNC, site, &tally);
    const struct origin *origin = model_origin(inquiry->model, proposal_call(inquiry, proposal));
    proposal->needs_repeating = origin->traits & LIBRARY_TRANSFERS;
    if (origin->traits & LIBRARY_RETURNS_VALUE)
        propose_returned_value(inquiry, proposal);
    else
        propose_dropping(inquiry, proposal);
    evidence_held_host(inquiry, proposal);
    if (origin->library && proposal->evident && inquiry->model->has_gpu_records &&
        proposal->weight > inquiry->model->elapsed / 20)
        clear_the_usual_suspects(inquiry, proposal);
    proposal_take_advice(inquiry, proposal, ADVICE_WAIT);
}
