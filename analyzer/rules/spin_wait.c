#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

#define LEAST_BURN (50 * MS)
// What sleeping adds to a short wait and to a long one, as measured on an H200.
#define QUICK_WAKE_UP (34 * US)
#define SLOW_WAKE_UP (300 * US)
#define LONG_WAIT MS
enum {
    SCHEDULE_MASK = 7,
    SPIN = 1,
    YIELD = 2,
    BLOCKING_SYNC = 4
};

static const char *const flag_names[SCHEDULE_MASK + 1] = {
    [0] = "cudaDeviceScheduleAuto",
    [SPIN] = "cudaDeviceScheduleSpin",
    [YIELD] = "cudaDeviceScheduleYield",
    [BLOCKING_SYNC] = "cudaDeviceScheduleBlockingSync",
};

static const char *flag_name(uint32_t flags)
{
    const char *name = flag_names[flags & SCHEDULE_MASK];
    return name ? name : "an invalid flag";
}

static bool waited(const struct model *model, const struct call *call, const struct step *step)
{
    (void)step;
    return model_waited(model, call) > 0;
}

// A copy's own time is work, not waiting: pageable memory is copied by this very core.
static int64_t burned(const struct model *model, const struct call *call)
{
    int64_t end = call->start + model_waited(model, call);
    if ((call->marks & MARK_PAGEABLE) && call->operation_count)
        end = CLAMP(call->gpu_start, call->start, end);
    return end - call->start - model_asleep(model, call->thread, call->start, call->end);
}

static void say_flags(const struct model *model, struct proposal *proposal, const struct call *wait)
{
    const struct call *in_force = NULL, *failed = NULL;
    for (const struct call *call = model->calls; call < wait; call++)
        if (call_role(call) == ROLE_SET_FLAGS || call->id == CALL_cuCtxCreate)
            *(call->result ? &failed : &in_force) = call;
    uint32_t flags = in_force ? model_arguments(model, in_force)->detail & SCHEDULE_MASK : 0;
    if (model_has_cure(model, CURE_BLOCKING_SYNC))
        flags = BLOCKING_SYNC;
    proposal_say(
        proposal, "The flag in force is %s, %s.", flag_name(flags),
        flags == YIELD ? "which does not sleep: it only offers the core to other threads"
        : flags == BLOCKING_SYNC
            ? "but it does not cover polling, events made without cudaEventBlockingSync, or other devices"
        : flags ? "which asks for this"
                : "the default, which spins");
    if (in_force)
        proposal_relate(proposal, "flag set at", model_site(model, in_force));
    if (failed) {
        proposal_say(proposal, "%s asked for %s, but failed with error %u.",
                     model_call_name(model, failed),
                     flag_name(model_arguments(model, failed)->detail), failed->result);
        proposal_relate(proposal, "failed at", model_site(model, failed));
    }
    if (flags != BLOCKING_SYNC)
        proposal->cure = CURE_BLOCKING_SYNC;
}

void rule_spin_wait(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {CAUSE_SPIN_WAIT, ANY_ROLE, waited, .weigh = burned};
    struct proposal *proposal = propose_spread(inquiry, &fault);
    if (!proposal)
        return;
    if (proposal->weight < LEAST_BURN || proposal->weight < inquiry->model->elapsed / 4) {
        g_ptr_array_remove(inquiry->proposals, proposal);
        return;
    }
    const struct call *call = proposal_call(inquiry, proposal);
    uint32_t count = tally_count(&proposal->tally);
    proposal->certainty = CERTAINTY_INFORMATION;
    proposal->cpu_ns = proposal->weight;
    g_array_set_size(proposal->related, 0);
    set_text(&proposal->title, "waiting in %s keeps a CPU core busy",
             evidence_subject(inquiry, proposal));
    uint32_t threads = count_threads(inquiry, &proposal->tally);
    if (threads > 1)
        proposal_say(proposal, "The CPU time is summed over %u threads.", threads);
    if (role_is_query(call_role(call))) {
        proposal_say(proposal, "A polling loop spins whatever the scheduling flag.");
        set_text(
            &proposal->fix,
            "wait with a synchronization under cudaDeviceScheduleBlockingSync, or sleep between queries.");
        return;
    }
    say_flags(inquiry->model, proposal, call);
    if (call_role(call) == ROLE_EVENT_SYNC)
        set_text(&proposal->fix, "create the event with cudaEventBlockingSync.");
    else if (proposal->cure)
        set_text(&proposal->fix,
                 "call cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync) for each device.");
    int64_t price = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct call *wait = tally_call(inquiry, &proposal->tally, i);
        price += model_waited(inquiry->model, wait) >= LONG_WAIT ? SLOW_WAKE_UP : QUICK_WAKE_UP;
    }
    proposal_say(
        proposal,
        "Sleeping instead frees the core but gains no time: it costs %s to %s for each wait, about %s here.",
        DURATION(QUICK_WAKE_UP), DURATION(SLOW_WAKE_UP), DURATION(price));
}
