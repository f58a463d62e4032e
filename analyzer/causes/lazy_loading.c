#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/rewrites.h"
#include "analyzer/thresholds.h"

// A framework's kernels cannot be loaded one by one, and loading all of them takes seconds.
static bool loads_code(const struct step_view *at)
{
    return ((at->call->marks & MARK_FIRST_LAUNCH) ||
            (is_lazy_load(at->model, at->call) && model_waited(at->model, at->call))) &&
           !origin_is_framework(model_origin(at->model, at->call));
}

static int64_t delay_by_loading(const struct scan *scan, const struct call *call)
{
    const struct model *model = scan->model;
    if (call_role(call) == ROLE_LOAD)
        return model_waited(model, call);
    return call->reason == REASON_FIRST_LAUNCH
               ? model->calls[call->blocker].gpu_end - model->calls[call->blocker].gpu_start
               : 0;
}

static void load_beforehand(const struct step_view *at, struct action *action)
{
    if (call_role(at->call) == ROLE_LOAD)
        defer_wait.apply(at, action);
    // Besides loading, such a launch may have waited for an earlier one's load to take effect.
    if (action->is_work && (at->call->marks & MARK_LOADS_KERNEL))
        action_take_time(action, MAX(action->cost + action->tail - LONGEST_LAUNCH, 0));
    action->loads_kernel = false;
}

const struct rewrite preload_kernels = {"preload-kernels", REWRITE_CHANGES, load_beforehand};

static void find_lazy_loading(struct scan *scan)
{
    static const struct spread_fault fault = {
        CAUSE_LAZY_LOADING,
        {ROLE_BIT(ROLE_LAUNCH) | ROLE_BIT(ROLE_LOAD), loads_code},
        .weigh = delay_by_loading,
        .rewrite = &preload_kernels};
    struct proposal *proposal = propose_spread(scan, &fault);
    if (!proposal)
        return;
    uint32_t count = tally_count(&proposal->tally);
    proposal->evident = true;
    proposal->needs_rebuild = false;
    proposal->cure = "eager-loading";
    set_text(&proposal->title, "a kernel's first launch waits for the work already running");
    proposal_say(
        proposal,
        "%s call%s loaded code on first use, which waits for all earlier GPU work. This happens once for each kernel.",
        COUNT(count), PLURAL(count));
    set_text(&proposal->assumes, "the loading moves to start-up, where it is not counted.");
}

const struct cause_type lazy_loading_cause = {
    .name = "lazy-loading",
    .summary = "A kernel's first launch loaded it, which waited for the running work.",
    .example = "first<<<1, 32, 0, streams[0]>>>();\n"
               "second<<<1, 32, 0, streams[1]>>>();  // never launched before",
    .fix =
        "set CUDA_MODULE_LOADING=EAGER, which lengthens start-up and takes more memory; or call cudaFuncGetAttributes on each kernel during set-up.",
    .find_in_run = find_lazy_loading,
    .spans_zones = true,
};
