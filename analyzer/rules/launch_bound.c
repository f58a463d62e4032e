#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

enum {
    LEAST_LAUNCHES = 50,
    DEEP_QUEUE = 256
};

static bool is_asynchronous_work(const struct model *model, const struct call *call,
                                 const struct step *step)
{
    (void)model, (void)step;
    return (call->marks & MARK_WORK) && call->operation_count && call->wait == WAIT_NONE;
}

// A launch that found its queue full was waiting for the GPU, which says nothing of its cost.
// CUPTI does not always say so, but the work then starts hundreds of launches later.
static int64_t mean_launch_time(const struct inquiry *inquiry, const struct tally *tally)
{
    const struct model *model = inquiry->model;
    int64_t total = 0, count = 0;
    for (guint i = 0; i < tally->calls->len; i++) {
        const struct call *call = tally_call(inquiry, tally, i);
        if (!(call->marks & MARK_QUEUE_FULL) &&
            evidence_delay(call) / DEEP_QUEUE <= time_in_call(model, call)) {
            total += time_in_call(model, call);
            count++;
        }
    }
    return total / MAX(count, 1);
}

// Its kernels are about as short as their launches, and mostly follow other launches.
static bool is_dense(const struct inquiry *inquiry, uint32_t site, const struct tally *tally)
{
    // A library call that waits cannot be captured.
    if (inquiry->site_roles[site] & (ROLE_BIT(ROLE_STREAM_SYNC) | ROLE_BIT(ROLE_DEVICE_SYNC)))
        return false;
    uint32_t count = tally_count(tally), chained = 0;
    for (uint32_t i = 0; i < count; i++)
        chained += !!(tally_step(inquiry, tally, i)->flags & STEP_CHAINED);
    return count >= LEAST_LAUNCHES && 2 * chained >= count &&
           tally->on_gpu / count < 2 * mean_launch_time(inquiry, tally);
}

void rule_launch_bound(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {
        CAUSE_LAUNCH_BOUND,   ROLE_BIT(ROLE_LAUNCH) | ROLE_BIT(ROLE_MEMSET),
        is_asynchronous_work, is_dense,
        time_in_call,         EDIT_GRAPH};
    struct proposal *proposal = propose_spread(inquiry, &fault);
    if (!proposal)
        return;
    const struct tally *tally = &proposal->tally;
    const char *advice =
        model_origin(inquiry->model, proposal_call(inquiry, proposal))->advice[ADVICE_MANY_CALLS];
    uint32_t count = tally_count(tally);
    int64_t launch = mean_launch_time(inquiry, tally), kernel = tally->on_gpu / count;
    set_text(&proposal->title, "launching takes %s the kernels run",
             launch > kernel ? "longer than" : "over half as long as");
    proposal_say(proposal, "%s launches took %s each, as traced, for kernels of %s.", COUNT(count),
                 DURATION(launch), DURATION(kernel));
    if (advice)
        set_text(&proposal->fix, "%s", advice);
    set_text(
        &proposal->assumes,
        "the sequence repeats with the same arguments; a graph's nodes follow each other within 0.1 us, a default that may be up to 1 us.");
}
