#include "analyzer/causes/support/data_evidence.h"
#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/needs.h"
#include "analyzer/causes/support/partners.h"
#include "analyzer/causes/support/pinning.h"
#include "analyzer/causes/support/rewrites.h"

// A copy between host buffers, or a memset of memory that the host can write.
static bool touches_host_only(const struct step_view *at)
{
    return at->call->wait != WAIT_NONE &&
           (at->call->direction == TRACE_HOST_TO_HOST ||
            (at->call->direction == TRACE_FILL && at->call->operation_count &&
             at->model->operations[at->call->first_operation].host_memory == TRACE_MEMORY_PINNED));
}

static void leave_stream(const struct step_view *at, struct action *action)
{
    if (!touches_host_only(at))
        return;
    action->cost += action->work;
    action->is_work = false;
    action->wait = WAIT_NONE;
}

const struct rewrite do_on_host = {"do-on-host", REWRITE_REPLACES, leave_stream};

static void propose_doing_on_host(struct scan *scan, uint32_t site)
{
    struct tally tally = {0};
    if (!tally_site(
            scan, site,
            (struct selection){ROLE_BIT(ROLE_COPY) | ROLE_BIT(ROLE_MEMSET), touches_host_only},
            &tally))
        return;
    struct proposal *proposal = propose(scan, CAUSE_BLOCKING_COPY, site, &tally);
    bool fills = proposal_call(scan, proposal)->direction == TRACE_FILL;
    proposal_edit(proposal, site, &do_on_host);
    proposal->reach = REACH_REPLACES;
    // It speaks for its site before the barrier that it also is.
    proposal->weight = 2 * proposal->tally.in_calls;
    set_text(&proposal->title, "%s %s host memory, yet waits for the GPU",
             evidence_subject(scan, proposal), fills ? "fills" : "copies within");
    evidence_held_host(scan, proposal);
    proposal_fix(
        proposal,
        "check that no unfinished GPU work uses this memory, or wait for just that work; then use plain %s.",
        fills ? "memset" : "memcpy");
    set_text(&proposal->assumes, "the program does not rely on this call to wait for its results.");
    proposal_take_advice(scan, proposal, ADVICE_WAIT);
}

static bool is_blocking_copy(const struct step_view *at)
{
    return at->call->wait != WAIT_NONE && !touches_host_only(at) &&
           !(call_type(at->call)->traits & TRAIT_ASYNC) &&
           !(model_origin(at->model, at->call)->traits &
             (LIBRARY_RETURNS_VALUE | LIBRARY_OWNS_MEMORY));
}

static void find_blocking_copy(struct scan *scan, uint32_t site)
{
    propose_doing_on_host(scan, site);
    struct tally tally = {0};
    if (!tally_site(scan, site, (struct selection){ROLE_BIT(ROLE_COPY), is_blocking_copy}, &tally))
        return;
    if (needs_only_pinning(scan, &tally)) {
        tally_clear(&tally);
        return;
    }
    struct proposal *proposal = propose(scan, CAUSE_BLOCKING_COPY, site, &tally);
    const struct call *call = proposal_call(scan, proposal);
    enum need need = tally_need(&proposal->tally);
    bool download = call->direction == TRACE_DEVICE_TO_HOST;
    proposal_edit(proposal, site, &use_neighbouring_stream);
    proposal->reach = REACH_COVERS;
    set_text(&proposal->title, "%s holds the host until the GPU has caught up",
             evidence_subject(scan, proposal));
    proposal->needs_repeating = call->marks & MARK_PAGEABLE;
    evidence_copies_held_host(scan, proposal);
    evidence_pinned_rate(scan, proposal);
    proposal_fix(
        proposal,
        "use %sAsync on the stream of the work that %s the data%s, and wait for that stream before %s the buffer.",
        model_call_name(scan->model, call), download ? "makes" : "uses",
        call->marks & MARK_PAGEABLE ? ", with a buffer from cudaMallocHost" : "",
        download ? "reading" : "changing");
    set_text(&proposal->assumes, "%s",
             download ? "the host does not need each result before its next call."
                      : "work on other streams does not need the uploaded data.");
    if (need) {
        needs_weigh(scan, proposal, need);
    } else {
        proposal_edit(proposal, site, &drop_wait);
        data_evidence_wait(scan, proposal);
    }
    if (!need && partners_state(scan, proposal, false) > 1)
        set_text(&proposal->fix, "%s Order it with the other streams that use the data by events.",
                 proposal->fix);
    proposal_take_advice(scan, proposal, ADVICE_WAIT);
}

const struct cause_type blocking_copy_cause = {
    .name = "blocking-copy",
    .summary = "A synchronous copy held the host while there was other work to issue or do.",
    .example = "cudaMemcpy(results + i, device, bytes, cudaMemcpyDeviceToHost);\n"
               "prepare_next_chunk();",
    .fix =
        "use the Async form on the work's own stream, with pinned memory, and wait for the stream before reading or reusing the buffer.",
    .find_at_site = find_blocking_copy,
};
