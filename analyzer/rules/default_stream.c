#include "analyzer/model/heap.h"
#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

enum {
    MOST_NAMED_MODULES = 4,
    MOST_CALLS_IN_FORK = 64,
    LEAST_HANDOVERS = 4
};

static bool is_legacy_call(const struct model *model, const struct call *call,
                           const struct step *step)
{
    (void)step;
    return model_on_legacy(model, call);
}

static bool is_movable(const struct model *model, const struct call *call, const struct step *step)
{
    return (call->marks & MARK_WORK) && step->better_stream != NONE &&
           !(model_origin(model, call)->traits & LIBRARY_OWNS_MEMORY);
}

// What the legacy stream was seen to cost.
struct barriers {
    int64_t *delays;  // by site: how long other streams' work waited behind it, or it behind theirs
    GHashTable *held; // site << 32 | stream
    uint32_t blocking; // streams with work that the barrier applies to
    uint32_t threads;  // that queued behind another thread on the legacy stream
};

static void find_barriers(const struct inquiry *inquiry, struct barriers *barriers)
{
    const struct model *model = inquiry->model;
    g_autofree bool *queued = g_new0(bool, model->thread_count);
    for (uint32_t i = 0; i < model->stream_count; i++)
        barriers->blocking +=
            inquiry->busy_streams[i] && model->streams[i].kind == TRACE_STREAM_BLOCKING;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (!(call->marks & MARK_IN_SCOPE) || !(call->marks & MARK_WORK) || call->blocker == NONE)
            continue;
        const struct call *blocker = &model->calls[call->blocker];
        if (call->reason == REASON_LEGACY_BARRIER) {
            const struct call *legacy = model_on_legacy(model, call) ? call : blocker;
            uint32_t site = model_site(model, legacy),
                     other = (legacy == call ? blocker : call)->stream;
            barriers->delays[site] += time_on_gpu(model, blocker);
            g_hash_table_add(barriers->held, GSIZE_TO_POINTER((gsize)site << 32 | other));
        } else if (call->reason == REASON_OWN_STREAM && model_on_legacy(model, call) &&
                   blocker->thread != call->thread) {
            barriers->threads += !queued[call->thread] + !queued[blocker->thread];
            queued[call->thread] = queued[blocker->thread] = true;
        }
    }
}

static char *name_held_streams(const struct inquiry *inquiry, const struct barriers *barriers,
                               uint32_t site)
{
    const struct model *model = inquiry->model;
    if (!evidence_can_name_streams(model))
        return g_strdup("the other streams");
    g_autofree bool *held = g_new0(bool, model->stream_count);
    for (uint32_t i = 0; i < model->stream_count; i++)
        held[i] =
            barriers->delays[site]
                ? g_hash_table_contains(barriers->held, GSIZE_TO_POINTER((gsize)site << 32 | i))
                : inquiry->busy_streams[i] && model->streams[i].kind == TRACE_STREAM_BLOCKING;
    return evidence_streams(model, held);
}

// Follows a loop over other streams, as the step that gathers their results would.
static bool joins_streams(const struct model *model, const struct call *legacy)
{
    if (call_prepares_data(legacy))
        return false;
    const struct call *last = NULL; // of that work
    for (const struct call *call = legacy;
         call-- > model->calls && legacy - call < MOST_CALLS_IN_FORK;) {
        if (call->thread != legacy->thread || call->context != legacy->context)
            continue;
        if (call->wait != WAIT_NONE || model_on_legacy(model, call))
            return false;
        if (!call->operation_count || !(call->marks & MARK_WORK) ||
            model->streams[call->stream].kind != TRACE_STREAM_BLOCKING)
            continue;
        if (last && call->source == last->source && call->stream != last->stream)
            return true;
        last = last ? last : call;
    }
    return false;
}

static bool mostly_joins(const struct inquiry *inquiry, const struct tally *tally)
{
    uint32_t joins = 0;
    for (guint i = 0; i < tally->calls->len; i++)
        joins += joins_streams(inquiry->model, tally_call(inquiry, tally, i));
    return 2 * joins > tally->calls->len;
}

static void propose_moving(struct inquiry *inquiry, const struct barriers *barriers, uint32_t site)
{
    const struct model *model = inquiry->model;
    struct tally tally = {0};
    if (!tally_site(inquiry, site, ANY_ROLE, is_movable, &tally))
        return;
    struct proposal *proposal = propose(inquiry, CAUSE_DEFAULT_STREAM, site, &tally);
    const struct call *call = proposal_call(inquiry, proposal);
    uint32_t count = tally_count(&proposal->tally);
    // Beside a single other stream, it gains only by running on its own.
    bool alone = barriers->blocking < 2;
    proposal_edit(proposal, site, alone ? EDIT_OWN_STREAM : EDIT_NEIGHBOUR_STREAM);
    proposal->weight = barriers->delays[site];
    proposal->evident = !alone && count > 1;
    set_text(&proposal->title, "%s on the legacy default stream orders the other streams",
             evidence_subject(inquiry, proposal));
    g_autofree char *streams = name_held_streams(inquiry, barriers, site);
    proposal_say(
        proposal,
        "%s%s went there %s time%s. Such work waits for all blocking streams, and they for it: it %s %s.",
        call_role(call) == ROLE_LAUNCH && call->operation_count ? "Kernel " : "The ",
        model_work_name(model, call), COUNT(count), PLURAL(count),
        proposal->weight ? "held up" : "stands between", streams);
    if (!(call_type(call)->traits & TRAIT_ASYNC))
        set_text(&proposal->fix, "use the Async form of %s, on the stream whose data it touches%s.",
                 model_call_name(model, call),
                 call->wait != WAIT_NONE ? ", and then wait for that stream alone" : "");
    set_text(
        &proposal->assumes,
        "it depends on %s stream's work, and the program does not rely on it to order the streams.",
        alone ? "no other" : "only one");
    if (alone) {
        proposal->certainty = CERTAINTY_CONDITIONAL;
        set_text(&proposal->fix, "issue it on a stream of its own.");
    } else if (mostly_joins(inquiry, &proposal->tally)) {
        proposal->certainty = CERTAINTY_CONDITIONAL;
        proposal_say(
            proposal,
            "It follows work on several streams each time, so it may be meant to join them.");
    }
    proposal_take_advice(inquiry, proposal, ADVICE_DEFAULT_STREAM);
}

// Threads that keep waking each other take turns at one job, as PyTorch's backward pass does.
static bool threads_take_turns(const struct program *program)
{
    uint32_t handovers = 0;
    for (guint i = 0; i < program->wakes->len; i++) {
        const struct wake *wake = &g_array_index(program->wakes, struct wake, i);
        handovers += !wake->incidental &&
                     program->threads[program->calls[wake->after].thread].counts &&
                     program->threads[program->calls[wake->step].thread].counts &&
                     program->calls[wake->after].wait == WAIT_NONE;
    }
    return handovers >= MAX(LEAST_HANDOVERS, 2 * program->active_threads);
}

static bool threads_run_same_code(const struct inquiry *inquiry, const struct tally *tally)
{
    for (guint i = 1; i < tally->calls->len; i++) {
        const struct call *a = tally_call(inquiry, tally, i - 1),
                          *b = tally_call(inquiry, tally, i);
        if (a->source == b->source && a->thread != b->thread && (a->marks & MARK_WORK))
            return true;
    }
    return false;
}

static void name_modules(const struct model *model, struct proposal *proposal)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < proposal->edits->len && names->len < MOST_NAMED_MODULES; i++) {
        const struct origin *origin =
            model->sites[g_array_index(proposal->edits, struct site_edit, i).site].origin;
        if (!origin->site || !origin->site->module)
            continue;
        g_autofree char *module = g_path_get_basename(origin->site->module);
        g_autofree char *name = origin->library
                                    ? g_strdup_printf("%s (through %s)", module, origin->library)
                                    : g_strdup(module);
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    if (!names->len)
        return;
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    proposal_say(proposal, "The legacy stream was used by %s.", list);
}

static void propose_per_thread_streams(struct inquiry *inquiry, const struct barriers *barriers)
{
    static const struct spread_fault fault = {CAUSE_DEFAULT_STREAM, ANY_ROLE, is_legacy_call,
                                              .weigh = time_on_gpu, .site_edits = EDIT_OWN_STREAM};
    struct proposal *proposal = propose_spread(inquiry, &fault);
    if (!proposal)
        return;
    proposal->evident = true;
    set_text(&proposal->title, "%u threads queue on the one legacy default stream",
             barriers->threads);
    proposal_say(proposal,
                 "They are not on per-thread default streams, so their %s of GPU work ran in turn.",
                 DURATION(proposal->weight));
    name_modules(inquiry->model, proposal);
    set_text(
        &proposal->fix,
        "compile every file of that code with nvcc --default-stream per-thread (a #define in a .cu file comes too late), or name cudaStreamPerThread; give each thread's library handles that stream too.");
    set_text(&proposal->assumes, "no thread's GPU work needs another's.");
    if (!threads_run_same_code(inquiry, &proposal->tally))
        proposal->certainty = CERTAINTY_CONDITIONAL;
}

void rule_default_stream(struct inquiry *inquiry)
{
    const struct model *model = inquiry->model;
    g_autofree int64_t *delays = g_new0(int64_t, model->site_count);
    g_autoptr(GHashTable) held = g_hash_table_new(pair_hash, NULL);
    struct barriers barriers = {delays, held};
    find_barriers(inquiry, &barriers);
    for (uint32_t site = 0; barriers.blocking && site < model->site_count; site++)
        propose_moving(inquiry, &barriers, site);
    if (barriers.threads > 1 && !threads_take_turns(inquiry->program))
        propose_per_thread_streams(inquiry, &barriers);
}
