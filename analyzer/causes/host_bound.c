#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/host_shares.h"
#include "analyzer/thresholds.h"

// Handing the work to another thread, or to the GPU, is not free.
#define SHARE_LEFT_AT_WORST 0.25F

static float share_of(const struct step_view *at, uint32_t rank)
{
    return ((const struct host_shares *)at->pattern)->by_source[at->call->source].functions[rank];
}

static void skip(const struct step_view *at, struct action *action, uint32_t rank)
{
    action->gap_cut +=
        share_of(at, rank) * (action->scenario == SCENARIO_WORST ? 1 - SHARE_LEFT_AT_WORST : 1);
    action->stays_awake |=
        share_of(at, rank) > 0 &&
        ((const struct host_shares *)at->pattern)->functions[rank].awaits_download;
}

// An edit names a site and a rewrite, so each function has a rewrite of its own.
#define RANK(rank)                                                             \
    static void skip_##rank(const struct step_view *at, struct action *action) \
    {                                                                          \
        skip(at, action, rank);                                                \
    }                                                                          \
    static bool follows_##rank(const struct step_view *at)                     \
    {                                                                          \
        return share_of(at, rank) > 0;                                         \
    }
RANK(0)
RANK(1)
RANK(2)
RANK(3)

const struct rewrite skip_host_function[MOST_HOST_FUNCTIONS] = {
    {"skip-host-function-0", REWRITE_REPLACES, skip_0, find_host_shares},
    {"skip-host-function-1", REWRITE_REPLACES, skip_1, find_host_shares},
    {"skip-host-function-2", REWRITE_REPLACES, skip_2, find_host_shares},
    {"skip-host-function-3", REWRITE_REPLACES, skip_3, find_host_shares},
};

// By thread, whether all the work that it gives the GPU is downloads.
static void *find_fetching_threads(const struct program *program)
{
    g_autofree bool *has_other_work = g_new0(bool, program->model->thread_count);
    bool *fetches = g_new0(bool, program->model->thread_count + 1);
    for (uint32_t i = 0; i < program->step_count; i++) {
        const struct call *call = &program->calls[i];
        if (!(program->steps[i].zone & ZONE_LOOPS) || !call_gives_work(call))
            continue;
        has_other_work[call->thread] |= call->direction != TRACE_DEVICE_TO_HOST;
        fetches[call->thread] = !has_other_work[call->thread];
    }
    return fetches;
}

static void skip_fetch(const struct step_view *at, struct action *action)
{
    if (!((const bool *)at->pattern)[at->call->thread])
        return;
    action_remove(action);
    action->gap_cut = 1;
}

const struct rewrite fetch_later = {"fetch-later", REWRITE_REPLACES, skip_fetch,
                                    find_fetching_threads};

static void word_wait_for_result(const struct scan *scan, struct proposal *proposal,
                                 const struct host_time *time, int64_t ns)
{
    const struct origin *next = model_origin(scan->model, proposal_call(scan, proposal));
    const char *advice = time->hottest->advice[ADVICE_WAIT] ? time->hottest->advice[ADVICE_WAIT]
                                                            : next->advice[ADVICE_WAIT];
    proposal->cause = CAUSE_BLOCKING_SYNC;
    proposal->concerns_data = true;
    proposal_edit_everywhere(scan, proposal, &fetch_later);
    set_text(&proposal->title, "reading a result here waits for the GPU");
    proposal_say(proposal,
                 "For %s in all, the thread slept here until another had downloaded the result.",
                 DURATION(ns));
    proposal_advise(
        proposal, advice
                      ? advice
                      : "keep the results on the device, and read them later, several at a time.");
    set_text(&proposal->assumes, "the host does not need each value before its next call.");
}

static bool makes_calls_within(const struct model *model, const struct known_host_work *work)
{
    for (uint32_t i = 0; i < model->source_count; i++)
        if (host_code_recognise(model->sources[i].origin, false) == work)
            return true;
    return false;
}

static void word_host_function(const struct scan *scan, struct proposal *proposal,
                               const struct host_time *time, int64_t ns)
{
    const struct host_function *function = &scan->model->host_functions[time->function];
    const struct known_host_work *known = function->known;
    if (known)
        set_text(&proposal->title, "the GPU waits for %s", known->name);
    else
        set_text(&proposal->title, "the GPU waits for %s on the host", function->name);
    if (known && known->is_safe && !makes_calls_within(scan->model, known))
        proposal->certainty = CERTAINTY_SURE;
    g_autofree char *next =
        evidence_place(model_origin(scan->model, proposal_call(scan, proposal))->site);
    proposal_say(
        proposal,
        "The host spent %s there, %s, before the call at %s; this line had the most of its %s samples.",
        DURATION(ns), host_state_name(time->state), next, COUNT(time->periods));
    if (known)
        proposal_advise(proposal, known->fix);
    else if (time->state != TRACE_HOST_RUNNING)
        proposal_fix(
            proposal,
            "find what the thread waits for here, and let that run ahead; or give the GPU its next work before this wait.");
    set_text(&proposal->assumes, "%s The figure is for it taking no time at all.",
             known ? known->assumes : "the work can be moved, or made quicker.");
}

static void propose_skipping(struct scan *scan, const struct host_shares *shares, uint32_t rank)
{
    static bool (*const follows[MOST_HOST_FUNCTIONS])(const struct step_view *at) = {
        follows_0, follows_1, follows_2, follows_3};
    struct spread_fault fault = {CAUSE_HOST_BOUND,
                                 {ANY_ROLE, follows[rank], find_host_shares},
                                 .weigh = gap_before,
                                 .rewrite = &skip_host_function[rank]};
    const struct host_time *time = &shares->functions[rank];
    struct proposal *proposal =
        scan_takes(scan, (int64_t)time->periods * TRACE_SAMPLE_PERIOD_NS, LEAST_HOST_SHARE)
            ? propose_spread(scan, &fault)
            : NULL;
    if (!proposal)
        return;
    double ns = 0;
    for (guint i = 0; i < proposal->tally.calls->len; i++) {
        struct step_view at = tally_view(scan, &proposal->tally, i);
        ns += shares->by_source[at.call->source].functions[rank] *
              (double)scan_scaled(scan, at.call, gap_before(scan, at.call));
    }
    proposal->weight = proposal->tally.blocked = (int64_t)MIN(ns, 0x1p60);
    proposal->certainty = CERTAINTY_CONDITIONAL;
    proposal->host_origin = time->hottest;
    g_array_set_size(proposal->related, 0);
    (time->awaits_download ? word_wait_for_result : word_host_function)(scan, proposal, time,
                                                                        proposal->weight);
    uint32_t threads = count_threads(scan, &proposal->tally);
    if (threads > 1)
        proposal_say(proposal, "That time is summed over %u threads.", threads);
}

static void find_host_bound(struct scan *scan)
{
    if (!(scan->zone & ZONE_LOOPS) || !scan->model->host_sample_count)
        return;
    const struct host_shares *shares = program_pattern(scan->program, find_host_shares);
    for (uint32_t rank = 0; rank < shares->count; rank++)
        propose_skipping(scan, shares, rank);
}

const struct cause_type host_bound_cause = {
    .name = "host-bound",
    .summary = "The GPU had nothing to do while the host ran its own code, or was blocked in it.",
    .example = "fill_with_noise(host, count); // on one core, while the GPU waits\n"
               "cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);",
    .fix =
        "do this work in a kernel; or on other threads, for the next iteration while the GPU runs this one; or make it quicker.",
    .find_in_run = find_host_bound,
    .saves_at_most = true,
};
