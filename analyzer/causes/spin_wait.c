#include "analyzer/causes/support/evidence.h"
#include "analyzer/thresholds.h"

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

// A loop that never waits gets as far ahead as a stream allows, and then waits in each launch.
static bool meets_full_queue(const struct call *call)
{
    return call->wait == WAIT_NONE && (call->marks & (MARK_QUEUE_FULL | MARK_DEEP_QUEUE));
}

static bool waited(const struct step_view *at)
{
    return (model_waited(at->model, at->call) > 0 || meets_full_queue(at->call)) &&
           model_in_scope(&at->program->excerpt->loops->steady, at->call->start, at->call->end);
}

// A copy's own time is work, not waiting: pageable memory is copied by this very core.
static int64_t burned(const struct scan *scan, const struct call *call)
{
    const struct model *model = scan->model;
    int64_t start = call->start, end = start + model_waited(model, call);
    if (meets_full_queue(call)) {
        start += (int64_t)program_step(scan->program, (uint32_t)(call - model->calls))->cost;
        end = call->end;
    } else if ((call->marks & MARK_PAGEABLE) && call->operation_count) {
        end = CLAMP(call->gpu_start, start, end);
    }
    return model_in_scope(scan->steady, start, end) -
           model_asleep(model, call->thread, call->start, call->end);
}

// Returns the program's own call that set them, or NULL.
static const struct call *say_flags(const struct model *model, struct proposal *proposal,
                                    const struct call *wait)
{
    const struct call *in_force = NULL, *failed = NULL;
    for (const struct call *call = model->calls; call < wait; call++)
        if (call_role(call) == ROLE_SET_FLAGS || call->id == CALL_cuCtxCreate)
            *(call->result ? &failed : &in_force) = call;
    uint32_t flags = in_force ? model_arguments(model, in_force)->detail & SCHEDULE_MASK : 0;
    if (model_has_cure(model, CURE_SLEEPING_WAITS))
        flags = BLOCKING_SYNC;
    if (in_force || flags || !model->recorded_from)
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
        proposal->cure = CURE_SLEEPING_WAITS;
    return in_force;
}

// A spinning core slows nothing down, so no remedy is put as something to be done.
static void offer(const struct scan *scan, struct proposal *proposal, const char *remedy)
{
    proposal_fix(proposal, "none is needed for speed. If other work needs the core, %s", remedy);
    if (proposal->cure)
        proposal_fix(proposal,
                     "%s The cure " CURE_SLEEPING_WAITS
                     " makes waits for a stream or the device sleep, with no %s.",
                     proposal->fix,
                     symbols_script(scan->model->symbols) ? "change to the Python code"
                                                          : "rebuild");
}

// Spinning is right for waits that are hardly longer than it takes to wake a sleeping thread.
static bool waits_briefly(const struct scan *scan, const struct proposal *proposal)
{
    const struct call *call = proposal_call(scan, proposal);
    return !role_is_query(call_role(call)) &&
           (double)proposal->weight < 2 * QUICK_WAKE_UP * proposal->tally.count;
}

static void find_spin_wait(struct scan *scan)
{
    static const struct spread_fault fault = {CAUSE_SPIN_WAIT, {ANY_ROLE, waited}, .weigh = burned};
    // An import shows neither the scheduling flag nor whether a wait slept.
    struct proposal *proposal = scan->model->is_imported ? NULL : propose_spread(scan, &fault);
    if (!proposal)
        return;
    if ((proposal->weight < LEAST_BURN && !loops_are_lasting(scan->program->excerpt->loops)) ||
        !scan_takes(scan, proposal->weight, BURN_SHARE) || waits_briefly(scan, proposal)) {
        g_ptr_array_remove(scan->proposals, proposal);
        return;
    }
    const struct call *call = proposal_call(scan, proposal);
    proposal->certainty = CERTAINTY_INFORMATION;
    proposal->cpu_ns = proposal->weight;
    g_array_set_size(proposal->related, 0);
    set_text(&proposal->title, "waiting in %s keeps a CPU core busy",
             evidence_subject(scan, proposal));
    uint32_t threads = count_threads(scan, &proposal->tally);
    if (threads > 1)
        proposal_say(proposal, "The CPU time is summed over %u threads.", threads);
    if (role_is_query(call_role(call))) {
        proposal_say(proposal, "A polling loop spins whatever the scheduling flag.");
        offer(
            scan, proposal,
            "sleep between queries; or, if the loop does nothing else, synchronize under cudaDeviceScheduleBlockingSync.");
        return;
    }
    if (meets_full_queue(call)) {
        proposal_say(
            proposal,
            "The host is as far ahead of the GPU as a stream allows, so each call waits for room in it.");
        offer(
            scan, proposal,
            "record an event that has cudaEventBlockingSync every few hundred launches, and wait for the one before it.");
        return;
    }
    const struct call *setter = say_flags(scan->model, proposal, call);
    // Setting a device's flags replaces them all, and some of the others order memory operations.
    if (call_role(call) == ROLE_EVENT_SYNC)
        offer(scan, proposal, "add cudaEventBlockingSync to the event's flags.");
    else if (!proposal->cure)
        offer(
            scan, proposal,
            "see that the flag is set for each device, and that no stream has a synchronization policy of its own.");
    else if (setter)
        offer(
            scan, proposal,
            "make the scheduling flag cudaDeviceScheduleBlockingSync where it is set, and keep the other flags.");
    else
        offer(scan, proposal,
              "call cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync) for each device.");
    int64_t price = 0;
    for (guint i = 0; i < proposal->tally.calls->len; i++) {
        const struct call *wait = tally_call(scan, &proposal->tally, i);
        price += scan_scaled(scan, wait,
                             model_waited(scan->model, wait) >= LONG_WAIT ? SLOW_WAKE_UP
                                                                          : QUICK_WAKE_UP);
    }
    proposal_say(
        proposal,
        "Sleeping instead frees the core but gains no time: it costs %s to %s for each wait, about %s here.",
        DURATION(QUICK_WAKE_UP), DURATION(SLOW_WAKE_UP), DURATION(price));
}

const struct cause_type spin_wait_cause = {
    .name = "spin-wait",
    .summary = "Waiting for the GPU kept a CPU core busy.",
    .example = "long_kernel<<<grid, block>>>();\n"
               "cudaDeviceSynchronize();",
    .fix =
        "none is needed for speed. If other work needs the core, call cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync) for each device, keeping any flags that are not for scheduling, and add cudaEventBlockingSync to the events that are waited for.",
    .find_in_run = find_spin_wait,
    .spans_zones = true,
};
