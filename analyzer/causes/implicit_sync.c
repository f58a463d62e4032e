#include "analyzer/causes/support/data_evidence.h"
#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/rewrites.h"

// By call, whether it seeds a generator again. Seeding is a kernel and a wait, and the first on
// each stream has to happen.
static void *find_reseeding(const struct program *program)
{
    const struct model *model = program->model;
    bool *again = g_new0(bool, model->call_count + 1);
    g_autofree bool *seeded = g_new0(bool, model->stream_count);
    g_autofree uint32_t *launches = g_new0(uint32_t, model->thread_count); // the last, plus one
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        uint32_t launch = launches[call->thread] - 1;
        if (call_role(call) == ROLE_LAUNCH && (call->marks & MARK_WORK))
            launches[call->thread] = i + 1;
        if (!is_explicit_wait(call) || !(model_origin(model, call)->traits & LIBRARY_RESEEDS) ||
            launch == NONE || model_site(model, &model->calls[launch]) != model_site(model, call))
            continue;
        if (seeded[model->calls[launch].stream])
            again[launch] = again[i] = true;
        seeded[model->calls[launch].stream] = true;
    }
    return again;
}

static bool reseeds(const struct step_view *at)
{
    return ((const bool *)at->pattern)[at->call - at->model->calls];
}

static void remove_reseeding(const struct step_view *at, struct action *action)
{
    // A generator that is made anew also allocates its state, in the same library call.
    if (reseeds(at) || call_role(at->call) == ROLE_ALLOCATE || call_role(at->call) == ROLE_FREE)
        action_remove(action);
}

const struct rewrite seed_once = {"seed-once", REWRITE_REPLACES, remove_reseeding, find_reseeding};

static bool is_reseeding(const struct step_view *at)
{
    return reseeds(at) && at->call->wait != WAIT_NONE;
}

static bool is_hidden_wait(const struct step_view *at)
{
    enum call_role role = call_role(at->call);
    return at->call->wait == WAIT_CONTEXT && !(at->step->flags & STEP_ONLY_HELD) &&
           role != ROLE_DEVICE_SYNC && role != ROLE_CONTEXT_DESTROY &&
           !is_lazy_load(at->model, at->call) && model_waited(at->model, at->call);
}

static void propose_seeding_once(struct scan *scan, uint32_t site)
{
    struct tally tally = {0};
    if (!tally_site(scan, site,
                    (struct selection){ROLE_BIT(ROLE_DEVICE_SYNC) | ROLE_BIT(ROLE_STREAM_SYNC),
                                       is_reseeding, find_reseeding},
                    &tally))
        return;
    struct proposal *proposal = propose(scan, CAUSE_IMPLICIT_SYNC, site, &tally);
    proposal_edit(proposal, site, &seed_once);
    set_text(&proposal->title, "%s seeds its generator again and waits for the whole GPU",
             evidence_subject(scan, proposal));
    evidence_held_host(scan, proposal);
    set_text(&proposal->assumes, "the program may draw one continuing sequence of numbers.");
    proposal_take_advice(scan, proposal, ADVICE_WAIT);
}

static void find_implicit_sync(struct scan *scan, uint32_t site)
{
    propose_seeding_once(scan, site);
    struct tally tally = {0};
    if (!tally_site(scan, site, (struct selection){~WORK_ROLES, is_hidden_wait}, &tally))
        return;
    struct proposal *proposal = propose(scan, CAUSE_IMPLICIT_SYNC, site, &tally);
    const struct call *call = proposal_call(scan, proposal);
    bool releases = call_role(call) == ROLE_FREE;
    struct step_view first = tally_view(scan, &proposal->tally, 0);
    bool reused = step_lifetime(&first) == LIFETIME_REALLOCATED;
    if (model_origin(scan->model, call)->library && releases)
        set_text(&proposal->title, "%s frees memory, which waits for the whole GPU",
                 evidence_subject(scan, proposal));
    else
        set_text(&proposal->title, "%s waits for the whole GPU", evidence_subject(scan, proposal));
    evidence_held_host(scan, proposal);
    if (!releases)
        proposal_fix(
            proposal,
            "make this call once, during set-up while the GPU is idle, and keep what it makes or sets.");
    else if (!reused)
        proposal_fix(proposal, "release the memory later, once the GPU's work is done.");
    else if (call_type(call)->traits & TRAIT_PINNED)
        proposal_fix(
            proposal,
            "pin a buffer for each stream once and reuse it, waiting for its stream before it is written again.");
    else if (call_type(call)->traits & TRAIT_ARRAY)
        proposal_fix(proposal, "allocate an array for each stream once, and reuse it.");
    set_text(&proposal->assumes,
             "the program %sdoes not rely on this call to wait for its results.",
             releases ? "" : "need not repeat it, and ");
    proposal_edit(proposal, site, &drop_wait);
    if (tally_need(&proposal->tally))
        data_evidence_need(scan, proposal);
    else
        data_evidence_wait(scan, proposal);
    proposal_take_advice(scan, proposal, ADVICE_ALLOCATION);
}

const struct cause_type implicit_sync_cause = {
    .name = "implicit-sync",
    .summary =
        "A call that is not meant as a wait was one: cudaFree, cudaFreeHost, cuRAND's seeding.",
    .example = "work<<<grid, block, 0, streams[i]>>>(scratch);\n"
               "cudaFree(scratch);",
    .fix =
        "allocate the buffer once and reuse it, one for each stream, or use cudaMallocAsync and cudaFreeAsync.",
    .find_at_site = find_implicit_sync,
};
