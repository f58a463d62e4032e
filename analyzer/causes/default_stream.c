#include "analyzer/base/heap.h"
#include "analyzer/causes/support/data_evidence.h"
#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/partners.h"
#include "analyzer/causes/support/rewrites.h"
#include "analyzer/causes/support/thread_ties.h"
#include "analyzer/memory/buffer_names.h"

enum {
    MOST_NAMED_MODULES = 4,
    MOST_CALLS_IN_FORK = 64,
};

static bool is_legacy_call(const struct step_view *at)
{
    return model_on_legacy(at->model, at->call);
}

static void move_to_own_stream(const struct step_view *at, struct action *action)
{
    if (is_legacy_call(at) && action->beside == NONE)
        action_move(action, at->program->threads[at->call->thread].own_stream);
}

const struct rewrite use_own_stream = {"use-own-stream", REWRITE_CHANGES, move_to_own_stream};

static bool is_movable(const struct step_view *at)
{
    return (at->call->marks & MARK_WORK) && ((const uint32_t *)at->pattern)[at->index] != NONE &&
           !(model_origin(at->model, at->call)->traits & LIBRARY_OWNS_MEMORY);
}

// What the legacy stream was seen to cost.
struct barriers {
    int64_t *delays;  // by site: how long other streams' work waited behind it, or it behind theirs
    GHashTable *held; // site << 32 | stream
    uint32_t blocking; // streams with work that the barrier applies to
    uint32_t threads;  // that queued behind another thread on the legacy stream
};

static void find_barriers(const struct scan *scan, struct barriers *barriers)
{
    const struct model *model = scan->model;
    g_autofree bool *queued = g_new0(bool, model->thread_count);
    for (uint32_t i = 0; i < model->stream_count; i++)
        barriers->blocking +=
            scan->busy_streams[i] && model->streams[i].kind == TRACE_STREAM_BLOCKING;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (!scan_holds(scan, call) || !(call->marks & MARK_WORK) || call->blocker == NONE)
            continue;
        const struct call *blocker = &model->calls[call->blocker];
        if (call->reason == REASON_LEGACY_BARRIER) {
            const struct call *legacy = model_on_legacy(model, call) ? call : blocker;
            uint32_t site = model_site(model, legacy),
                     other = (legacy == call ? blocker : call)->stream;
            barriers->delays[site] += scan_scaled(scan, call, time_on_gpu(scan, blocker));
            g_hash_table_add(barriers->held, GSIZE_TO_POINTER((gsize)site << 32 | other));
        } else if (call->reason == REASON_OWN_STREAM && model_on_legacy(model, call) &&
                   blocker->thread != call->thread) {
            barriers->threads += !queued[call->thread] + !queued[blocker->thread];
            queued[call->thread] = queued[blocker->thread] = true;
        }
    }
}

static char *name_held_streams(const struct scan *scan, const struct barriers *barriers,
                               uint32_t site)
{
    const struct model *model = scan->model;
    if (!evidence_can_name_streams(model))
        return g_strdup("the other streams");
    g_autofree bool *held = g_new0(bool, model->stream_count);
    for (uint32_t i = 0; i < model->stream_count; i++)
        held[i] =
            barriers->delays[site]
                ? g_hash_table_contains(barriers->held, GSIZE_TO_POINTER((gsize)site << 32 | i))
                : scan->busy_streams[i] && model->streams[i].kind == TRACE_STREAM_BLOCKING;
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

static bool mostly_joins(const struct scan *scan, const struct tally *tally)
{
    uint32_t joins = 0;
    for (guint i = 0; i < tally->calls->len; i++)
        joins += joins_streams(scan->model, tally_call(scan, tally, i));
    return 2 * joins > tally->calls->len;
}

static void propose_moving(struct scan *scan, const struct barriers *barriers, uint32_t site)
{
    const struct model *model = scan->model;
    struct tally tally = {0};
    if (!tally_site(scan, site, (struct selection){ANY_ROLE, is_movable, find_neighbouring_streams},
                    &tally))
        return;
    struct proposal *proposal = propose(scan, CAUSE_DEFAULT_STREAM, site, &tally);
    const struct call *call = proposal_call(scan, proposal);
    uint32_t count = tally_count(&proposal->tally);
    // Beside a single other stream, it gains only by running on its own.
    bool alone = barriers->blocking < 2;
    proposal_edit(proposal, site, alone ? &use_own_stream : &use_neighbouring_stream);
    proposal->weight = barriers->delays[site];
    proposal->evident = !alone && count > 1;
    set_text(&proposal->title, "%s on the legacy default stream orders the other streams",
             evidence_subject(scan, proposal));
    g_autofree char *streams = name_held_streams(scan, barriers, site);
    proposal_say(
        proposal,
        "%s%s ran on that stream %s time%s. Work there waits for all blocking streams, and their next work waits for it, so it %s %s.",
        call_role(call) == ROLE_LAUNCH && call->operation_count ? "Kernel " : "The ",
        model_work_name(model, call), COUNT(count), PLURAL(count),
        proposal->weight ? "held up" : "would hold up", streams);
    if (!(call_type(call)->traits & TRAIT_ASYNC))
        proposal_fix(proposal, "use the Async form of %s, on the stream whose data it touches%s.",
                     model_call_name(model, call),
                     call->wait != WAIT_NONE ? ", and then wait for that stream alone" : "");
    set_text(
        &proposal->assumes,
        "it depends on %s stream's work, and the program does not rely on it to order the streams.",
        alone ? "no other" : "only one");
    int partners = partners_state(scan, proposal, true);
    if (partners >= 0)
        set_text(&proposal->assumes,
                 "it shares no further data with other streams through " HIDDEN_POINTERS
                 ", or by other addresses in one allocation.");
    if (alone) {
        proposal->certainty = CERTAINTY_CONDITIONAL;
        proposal_fix(
            proposal,
            partners > 0
                ? "issue it on a stream of its own, and order it by events with the work that shares its data."
                : "issue it on a stream of its own.");
    } else if (partners > 1) {
        proposal_fix(
            proposal,
            "issue it on one of the streams whose data it touches, in its Async form if it has one. Make that stream wait for an event from each of the others first, and make them wait for an event recorded after it.");
    }
    if (!alone && partners < 2 && mostly_joins(scan, &proposal->tally)) {
        proposal->certainty = CERTAINTY_CONDITIONAL;
        proposal_say(
            proposal,
            "It follows work on several streams each time, so it may be meant to join them.");
    }
    proposal_take_advice(scan, proposal, ADVICE_DEFAULT_STREAM);
}

static bool orders_peers(const struct step_view *at)
{
    return at->call->marks & MARK_ORDERS_PEERS;
}

static int64_t time_of_blocking_streams(const struct scan *scan)
{
    const struct model *model = scan->model;
    int64_t time = 0;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++)
        if (scan_holds(scan, call) && call_gives_work(call) &&
            model->streams[call->stream].kind == TRACE_STREAM_BLOCKING)
            time += scan_scaled(scan, call, time_on_gpu(scan, call));
    return time;
}

static bool propose_async_peer_copy(struct scan *scan, const struct barriers *barriers,
                                    uint32_t site)
{
    struct tally tally = {0};
    if (!tally_site(scan, site, (struct selection){ROLE_BIT(ROLE_COPY), orders_peers}, &tally))
        return false;
    struct proposal *proposal = propose(scan, CAUSE_DEFAULT_STREAM, site, &tally);
    g_autofree char *streams = name_held_streams(scan, barriers, site);
    proposal_edit(proposal, site, &use_own_stream);
    // Contexts take turns on a GPU, which can hide the barrier among the reasons for a delay.
    proposal->weight = barriers->delays[site];
    if (!proposal->weight)
        proposal->weight = time_of_blocking_streams(scan);
    proposal->evident = tally_count(&proposal->tally) > 1;
    proposal->certainty = CERTAINTY_CONDITIONAL;
    set_text(&proposal->title, "%s orders the streams of both its contexts",
             evidence_subject(scan, proposal));
    proposal_say(proposal,
                 "It takes a place on each one's legacy default stream, so it held up %s.",
                 streams);
    proposal_fix(
        proposal,
        "use the Async form, on the stream whose work makes the data, and make the stream that uses the data wait for an event recorded after it.");
    set_text(&proposal->assumes, "the rest of the work on either side does not touch this data.");
    return true;
}

static bool threads_run_same_code(const struct scan *scan, const struct tally *tally)
{
    for (guint i = 1; i < tally->calls->len; i++) {
        const struct call *a = tally_call(scan, tally, i - 1), *b = tally_call(scan, tally, i);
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
            model->sites[g_array_index(proposal->edits, struct edit, i).site].origin;
        if (!origin->site || !origin->site->module)
            continue;
        g_autofree char *module = g_path_get_basename(
            origin->site->is_python ? origin->site->file : origin->site->module);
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

static void doubt_common_buffer(const struct scan *scan, struct proposal *proposal,
                                const struct access *access)
{
    g_autofree char *buffer = buffer_name(scan->program->excerpt->whole, access);
    proposal_state(proposal, BASIS_OBSERVED, buffer,
                   "The work of several threads is given %s, and may write it.",
                   buffer ? buffer : "the same address");
    set_text(
        &proposal->assumes,
        "no thread's GPU work needs another's, and the threads do not update that memory in turn. If they do, keep that work on one stream: a lock on the host does not order two streams.");
}

static void propose_per_thread_streams(struct scan *scan, const struct barriers *barriers)
{
    static const struct spread_fault fault = {CAUSE_DEFAULT_STREAM,
                                              {ANY_ROLE, is_legacy_call},
                                              .weigh = time_on_gpu,
                                              .rewrite = &use_own_stream};
    struct thread_ties ties = thread_ties_find(scan->program);
    struct proposal *proposal = ties.take_turns ? NULL : propose_spread(scan, &fault);
    if (!proposal)
        return;
    proposal->evident = true;
    set_text(&proposal->title, "%u threads queue on the one legacy default stream",
             barriers->threads);
    proposal_say(proposal,
                 "They are not on per-thread default streams, so their %s of GPU work ran in turn.",
                 DURATION(proposal->weight));
    name_modules(scan->model, proposal);
    proposal_fix(
        proposal,
        "compile every file of that code with nvcc --default-stream per-thread (a #define in a .cu file comes too late), or name cudaStreamPerThread; give each thread's library handles that stream too.");
    // A Python program's framework is already compiled.
    const struct origin *origin = model_origin(scan->model, proposal_call(scan, proposal));
    if (frame_runs_python(origin->site))
        proposal_take_advice(scan, proposal, ADVICE_DEFAULT_STREAM);
    set_text(&proposal->assumes, "no thread's GPU work needs another's.");
    if (ties.common_buffer)
        doubt_common_buffer(scan, proposal, ties.common_buffer);
    bool may_guard_data = ties.pass_lock && (ties.common_buffer || !ties.buffers_are_known);
    if (may_guard_data || !threads_run_same_code(scan, &proposal->tally))
        proposal->certainty = CERTAINTY_CONDITIONAL;
}

static void find_default_stream(struct scan *scan)
{
    const struct model *model = scan->model;
    g_autofree int64_t *delays = g_new0(int64_t, model->site_count);
    g_autoptr(GHashTable) held = g_hash_table_new(pair_hash, NULL);
    struct barriers barriers = {delays, held};
    find_barriers(scan, &barriers);
    for (uint32_t site = 0; barriers.blocking && site < model->site_count; site++)
        if (!propose_async_peer_copy(scan, &barriers, site))
            propose_moving(scan, &barriers, site);
    if (barriers.threads > 1)
        propose_per_thread_streams(scan, &barriers);
}

const struct cause_type default_stream_cause = {
    .name = "default-stream",
    .summary =
        "An operation on the legacy default stream ordered other streams, or threads queued on it.",
    .example = "work<<<grid, block, 0, streams[i]>>>(data[i]);\n"
               "cudaMemset(flags + i, 0, sizeof(int));",
    .fix = "issue it on the stream whose data it touches.",
    .find_in_run = find_default_stream,
};
