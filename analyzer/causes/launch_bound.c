#include "analyzer/base/heap.h"
#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/host_shares.h"
#include "analyzer/thresholds.h"

enum {
    GRAPH_LAUNCH_COST = 4000,
};

// Between the kernels of a graph. docs/prediction.md gives the basis of these figures.
static const float node_gaps[SCENARIO_COUNT] = {[SCENARIO_LIKELY] = 100,
                                                [SCENARIO_BEST] = 0,
                                                [SCENARIO_WORST] = 1000,
                                                [SCENARIO_AS_TRACED] = 100};

struct link {
    bool is_chained; // it follows other launches with no wait between
    float dispatch;  // the share of the host code before it that is a framework's own
};

// By step, a struct link.
static void *find_chains(const struct program *program)
{
    struct link *links = g_new0(struct link, program->step_count);
    const struct host_shares *shares = program_pattern(program, find_host_shares);
    for (uint32_t i = 0; i < program->step_count; i++) {
        uint32_t next = program->steps[i].next;
        if (next == NONE || program->calls[i].wait != WAIT_NONE ||
            !(program->calls[next].marks & MARK_WORK))
            continue;
        float gap = program->steps[next].gap;
        if (origin_is_framework(model_origin(program->model, &program->calls[next])) &&
            gap < LONGEST_DISPATCH)
            links[next] =
                (struct link){true, 1 - shares->by_source[program->calls[next].source].users};
        else
            links[next].is_chained =
                (program->calls[i].marks & MARK_WORK) && gap < LONGEST_GAP_IN_CHAIN;
    }
    return links;
}

static void capture(const struct step_view *at, struct action *action)
{
    if (!action->is_work || action->wait != WAIT_NONE || call_role(at->call) == ROLE_COPY)
        return;
    struct link link = ((const struct link *)at->pattern)[at->index];
    // A launch that took very long was loading its kernel, which a graph needs too.
    if (link.is_chained && !(at->call->marks & MARK_LOADS_KERNEL))
        action_take_time(action, LONGEST_LAUNCH);
    else
        action->cost = MAX(action->cost, GRAPH_LAUNCH_COST);
    if (link.is_chained)
        action->dependency_gap = MIN(action->dependency_gap, node_gaps[action->scenario]);
    action->gap_cut += link.dispatch;
}

const struct rewrite use_graph = {"use-graph", REWRITE_FINISHES, capture, find_chains};

static bool is_asynchronous_work(const struct step_view *at)
{
    return (at->call->marks & MARK_WORK) && at->call->operation_count &&
           at->call->wait == WAIT_NONE;
}

// A launch that found its queue full was waiting for the GPU, which says nothing of its cost.
// CUPTI does not always say so, but the work then starts hundreds of launches later, or the call is
// far too long. If the host is that far ahead nearly always, the few that remain are the slow
// first.
static int64_t mean_launch_time(const struct scan *scan, const struct tally *tally)
{
    int64_t total = 0;
    double count = 0;
    for (guint i = 0; i < tally->calls->len; i++) {
        const struct call *call = tally_call(scan, tally, i);
        if (!(call->marks & MARK_QUEUE_FULL) && time_in_call(scan, call) <= LONGEST_LAUNCH &&
            evidence_delay(call) / DEEP_QUEUE <= time_in_call(scan, call)) {
            total += scan_scaled(scan, call, time_in_call(scan, call));
            count += excerpt_count(scan->program->excerpt, call);
        }
    }
    return (int64_t)MIN((double)total / MAX(count, 1), (double)tally->in_calls / tally->count);
}

static int64_t dispatch_time(const struct scan *scan, const struct call *call)
{
    const struct link *links = program_pattern(scan->program, find_chains);
    size_t step = (size_t)(call - scan->program->calls);
    return (int64_t)(links[step].dispatch * scan->program->steps[step].gap);
}

static int64_t mean_dispatch_time(const struct scan *scan, const struct tally *tally)
{
    int64_t total = 0;
    for (guint i = 0; i < tally->calls->len; i++)
        total += dispatch_time(scan, tally_call(scan, tally, i));
    return total / MAX(tally->calls->len, 1);
}

static int64_t time_to_launch(const struct scan *scan, const struct call *call)
{
    return time_in_call(scan, call) + dispatch_time(scan, call);
}

#define WAIT_ROLES (ROLE_BIT(ROLE_STREAM_SYNC) | ROLE_BIT(ROLE_DEVICE_SYNC))

// A graph cannot hold a wait, and a framework cannot end one in the middle of an operation. Returns
// a call at the site that waits most often, if such waits are a part of the launches or of the
// loop.
static const struct call *breaking_wait(const struct scan *scan)
{
    const struct loop *loop = scan->program->excerpt->loops->main;
    g_autofree double *counts = g_new0(double, scan->model->site_count);
    const struct call *commonest = NULL;
    double waits = 0, most = 0;
    for (const struct call *call = scan->model->calls;
         loop && call != scan->model->calls + scan->model->call_count; call++) {
        if (!scan_holds(scan, call) || !is_explicit_wait(call) ||
            !origin_is_framework(model_origin(scan->model, call)))
            continue;
        double *count = &counts[model_site(scan->model, call)];
        *count += excerpt_count(scan->program->excerpt, call);
        waits += excerpt_count(scan->program->excerpt, call);
        commonest = *count > most ? call : commonest;
        most = MAX(most, *count);
    }
    return loop && 2 * waits > (double)loop->iterations ? commonest : NULL;
}

// Building a graph costs more than launching its kernels once, and a sweep whose grid keeps
// changing would need a new one for each step.
static bool grids_recur(const struct scan *scan, const struct tally *tally)
{
    g_autoptr(GHashTable) grids = g_hash_table_new(pair_hash, NULL);
    for (guint i = 0; i < tally->calls->len; i++) {
        const struct call *call = tally_call(scan, tally, i);
        uint32_t blocks = (uint32_t)scan->model->operations[call->first_operation].size;
        g_hash_table_add(grids, GSIZE_TO_POINTER((gsize)call->source << 32 | blocks));
    }
    return 2 * g_hash_table_size(grids) <= tally->calls->len;
}

// Its kernels are about as short as their launches, and mostly follow other launches.
static bool is_dense(const struct scan *scan, uint32_t site, const struct tally *tally)
{
    // A library call that waits cannot be captured, though a framework's can take a larger batch.
    if ((scan->site_roles[site] & WAIT_ROLES) &&
        !(origin_is_framework(scan->model->sites[site].origin) && breaking_wait(scan)))
        return false;
    const struct link *chains = program_pattern(scan->program, find_chains);
    uint32_t count = tally_count(tally), chained = 0;
    for (guint i = 0; i < tally->calls->len; i++)
        chained += chains[tally_view(scan, tally, i).index].is_chained;
    return count >= LEAST_LAUNCHES && 2 * chained >= tally->calls->len &&
           tally->on_gpu / count <
               2 * (mean_launch_time(scan, tally) + mean_dispatch_time(scan, tally));
}

// Where the trace shows that a graph is not simply to be had, the finding is a note.
static void weigh_obstacles(const struct scan *scan, struct proposal *proposal)
{
    const struct origin *origin = model_origin(scan->model, proposal_call(scan, proposal));
    const struct call *wait = breaking_wait(scan);
    if (!wait && origin_is_framework(origin))
        return;
    const char *condition = NULL;
    if (wait) {
        const struct origin *waiter = model_origin(scan->model, wait);
        g_autofree char *place = evidence_place(waiter->site);
        proposal_say(proposal, "A graph cannot hold a wait, such as that in %s at %s.",
                     origin_telling_call(waiter) ? origin_telling_call(waiter)
                                                 : model_call_name(scan->model, wait),
                     place);
        condition =
            "the batch can grow, or the waits of each iteration can be kept outside the graph";
    } else if (origin->library_is_prebuilt && origin->advice[ADVICE_MANY_CALLS]) {
        condition = "the calls are independent of each other, which a trace cannot tell";
    } else if (!grids_recur(scan, &proposal->tally)) {
        proposal_say(proposal, "The grid keeps changing, so a graph could not be launched twice.");
        proposal_fix(proposal,
                     "give each launch more of the work, with larger tiles or by fusing steps.");
        condition = "the work can be done in fewer steps";
    } else if (scan_takes(scan, proposal->tally.on_gpu, KEPT_FED_SHARE)) {
        condition =
            "the sequence repeats with the same arguments, often enough to pay for building a graph";
    } else {
        return;
    }
    proposal->certainty = CERTAINTY_CONDITIONAL;
    set_text(&proposal->assumes, "%s. The figure is for these launches%s taking next to no time.",
             condition, wait ? " and their dispatch" : "");
}

static void find_launch_bound(struct scan *scan)
{
    static const struct spread_fault fault = {
        CAUSE_LAUNCH_BOUND,
        {ROLE_BIT(ROLE_LAUNCH) | ROLE_BIT(ROLE_MEMSET), is_asynchronous_work},
        is_dense,
        time_to_launch,
        &use_graph};
    struct proposal *proposal = propose_spread(scan, &fault);
    if (!proposal)
        return;
    const struct tally *tally = &proposal->tally;
    const char *advice =
        model_origin(scan->model, proposal_call(scan, proposal))->advice[ADVICE_MANY_CALLS];
    uint32_t count = tally_count(tally);
    int64_t launch = mean_launch_time(scan, tally), kernel = tally->on_gpu / count;
    int64_t dispatch = mean_dispatch_time(scan, tally);
    const char *library = model_origin(scan->model, proposal_call(scan, proposal))->library;
    set_text(&proposal->title, "%s takes %s the kernels run",
             dispatch > launch ? "the host's dispatch" : "launching",
             launch + dispatch > kernel ? "longer than" : "over half as long as");
    proposal_say(proposal, "%s launches took %s each, as traced, for kernels of %s.", COUNT(count),
                 DURATION(launch), DURATION(kernel));
    if (dispatch)
        proposal_say(proposal, "Before each, Python and %s took another %s.",
                     library ? library : "its bindings", DURATION(dispatch));
    if (model_on_legacy(scan->model, proposal_call(scan, proposal)))
        proposal_fix(
            proposal,
            "issue the sequence on a stream from cudaStreamCreate, since the legacy default stream cannot be captured. Then %s",
            launch_bound_cause.fix);
    proposal_advise(proposal, advice);
    set_text(
        &proposal->assumes,
        "the sequence repeats with the same arguments. The figure has a graph's kernels start 0.1 us apart; its range allows for 1 us.");
    weigh_obstacles(scan, proposal);
}

const struct cause_type launch_bound_cause = {
    .name = "launch-bound",
    .summary = "Kernels were shorter than their launches, so the GPU waited for the host.",
    .example = "for (int i = 0; i < 200; i++)\n"
               "    tiny<<<1, 32, 0, stream>>>(data);",
    .fix =
        "capture the sequence once as a CUDA graph and launch that, or fuse the kernels. A graph keeps the arguments that it was captured with: capture both steps of a swap of buffers, and keep in device memory any value that changes, such as a step's number.",
    .find_in_run = find_launch_bound,
};
