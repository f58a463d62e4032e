#include "analyzer/rules/evidence.h"

#include <string.h>

enum {
    MOST_NAMED_STREAMS = 4,
    MOST_SITES_TIMES_STREAMS = 20000000,
    MOST_CALLS_SEARCHED = 4096,
    LARGE_COPY = 1 << 20
};

static const char *const need_conditions[NEED_LIMIT] = {
    [NEED_RESULT] =
        "the host can do without each result until later. It reuses the destination, so it probably reads the result first.",
    [NEED_ONLY_RESULT] =
        "the host code that follows does not read the result, which it probably does.",
    [NEED_REFILL] =
        "the host gets a second buffer to fill meanwhile. It uploads from the same one again.",
    [NEED_TIMING] = "the program reads its event times later. It waits here to take a measurement.",
    [NEED_SHARED_MEMORY] =
        "the host touches no managed or mapped memory here, which the trace cannot see.",
    [NEED_HANDOVER] =
        "other host work can go on without this result. It seems to depend on this wait.",
    [NEED_RING] =
        "the host can go on to its other buffers first. It uses each again, so it must wait at some time.",
    [NEED_EXCHANGE] =
        "the exchange is ordered on the GPU instead. Another GPU or process seems to share data here.",
    [NEED_FIRST_USE] = "this set-up can be done earlier.",
};

const char *evidence_subject(const struct inquiry *inquiry, const struct proposal *proposal)
{
    const struct call *call = proposal_call(inquiry, proposal);
    const struct origin *origin = model_origin(inquiry->model, call);
    return origin->library_call ? origin->library_call : model_call_name(inquiry->model, call);
}

char *evidence_work(const struct model *model, const struct call *call)
{
    call = model_work_behind(model, call);
    const struct frame *site = model_origin(model, call)->site;
    const char *name = model_work_name(model, call);
    bool is_kernel = call_role(call) == ROLE_LAUNCH && call->operation_count;
    const char *article = is_kernel ? "" : "the ";
    if (!site)
        return g_strconcat(article, name, NULL);
    if (site->file) {
        g_autofree char *file = g_path_get_basename(site->file);
        return g_strdup_printf("%s%s (%s:%u)", article, name, file, site->line);
    }
    g_autofree char *place = frame_describe(site);
    return g_strdup_printf("%s%s from %s", article, name, place);
}

bool evidence_can_name_streams(const struct model *model)
{
    return (uint64_t)model->site_count * model->stream_count <= MOST_SITES_TIMES_STREAMS;
}

char *evidence_streams(const struct model *model, const bool *marked)
{
    static const char prefix[] = "stream ";
    uint32_t total = 0, named = 0;
    bool all_numbered = true;
    for (uint32_t i = 0; i < model->stream_count; i++) {
        total += marked[i];
        all_numbered &= !marked[i] || g_str_has_prefix(model->streams[i].label, prefix);
    }
    GString *text = g_string_new(!all_numbered ? "" : total == 1 ? prefix : "streams ");
    uint32_t shown = total > MOST_NAMED_STREAMS ? MOST_NAMED_STREAMS - 1 : total;
    for (uint32_t i = 0; i < model->stream_count && named < shown; i++) {
        if (!marked[i])
            continue;
        g_string_append(text, !named ? "" : named + 1 == total ? " and " : ", ");
        g_string_append(text, model->streams[i].kind == TRACE_STREAM_LEGACY ? "the " : "");
        g_string_append(text, model->streams[i].label + (all_numbered ? strlen(prefix) : 0));
        named++;
    }
    if (shown < total)
        g_string_append_printf(text, " and %s more", COUNT(total - shown));
    return g_string_free(text, false);
}

// The streams that the thread fed soon after the wait, but had left with nothing during it.
static void say_idle_streams(const struct inquiry *inquiry, struct proposal *proposal)
{
    const struct model *model = inquiry->model;
    if (!evidence_can_name_streams(model))
        return;
    uint32_t index =
        g_array_index(proposal->tally.calls, uint32_t, (tally_count(&proposal->tally) - 1) / 2);
    const struct call *wait = &model->calls[index];
    g_autofree bool *idle = g_new0(bool, model->stream_count);
    for (uint32_t i = index + 1; i < model->call_count && i - index < MOST_CALLS_SEARCHED; i++) {
        const struct call *call = &model->calls[i];
        if (call->thread == wait->thread && (call->marks & MARK_WORK) &&
            (call->marks & MARK_IN_SCOPE))
            idle[call->stream] = model->streams[call->stream].kind != TRACE_STREAM_LEGACY;
    }
    bool any = false;
    for (uint32_t i = index + 1; i-- > 0 && index - i < MOST_CALLS_SEARCHED;)
        if ((model->calls[i].marks & MARK_WORK) && model->calls[i].gpu_end > wait->start)
            idle[model->calls[i].stream] = false;
    for (uint32_t i = 0; i < model->stream_count; i++)
        any |= idle[i];
    if (!any || !model->has_gpu_records || !proposal->evident)
        return;
    g_autofree char *streams = evidence_streams(model, idle);
    streams[0] = g_ascii_toupper(streams[0]);
    proposal_say(proposal, "%s had nothing queued during a typical wait.", streams);
}

uint32_t count_threads(const struct inquiry *inquiry, const struct tally *tally)
{
    g_autofree bool *seen = g_new0(bool, inquiry->model->thread_count);
    uint32_t count = 0;
    for (guint i = 0; i < tally->calls->len; i++) {
        uint32_t thread = tally_call(inquiry, tally, i)->thread;
        count += !seen[thread];
        seen[thread] = true;
    }
    return count;
}

// A library that returns a value waits for its own small download, which waits for the real work.
static const struct call *awaited_work(const struct model *model, const struct call *call)
{
    if (call->awaited == NONE)
        return NULL;
    const struct call *work = &model->calls[call->awaited];
    bool own_copy = work != call && call_role(work) == ROLE_COPY &&
                    model_site(model, work) == model_site(model, call);
    return own_copy && work->reason == REASON_OWN_STREAM && work->blocker != NONE
               ? &model->calls[work->blocker]
               : work;
}

void evidence_held_host(const struct inquiry *inquiry, struct proposal *proposal)
{
    const struct model *model = inquiry->model;
    const struct tally *tally = &proposal->tally;
    const struct call *call = proposal_call(inquiry, proposal);
    const struct call *awaited = awaited_work(model, call);
    uint32_t count = tally_count(tally);
    g_autoptr(GString) text = g_string_new(COUNT(count));
    const char *library = model_origin(model, call)->library;
    bool copies = proposal->cause == CAUSE_PAGEABLE_COPY || proposal->cause == CAUSE_BLOCKING_COPY;
    if (copies)
        g_string_append_printf(text, " %s of %s", count == 1 ? "copy" : "copies",
                               BYTES(tally->bytes / MAX(count, 1)));
    else
        g_string_append_printf(text, " %s%s", library ? "wait" : "call", PLURAL(count));
    if (library)
        g_string_append_printf(text, " inside %s (%s%s)", library,
                               copies || count == 1 ? "" : "the longest in ",
                               model_call_name(model, call));
    uint32_t threads = count_threads(inquiry, tally);
    if (tally->blocked && threads > 1)
        g_string_append_printf(text, " held the host for %s, summed over %u threads",
                               DURATION(tally->blocked), threads);
    else if (tally->blocked)
        g_string_append_printf(text, " held the host for %s", DURATION(tally->blocked));
    else
        g_string_append(text, " found the GPU done, but would wait once the rest is mended");
    bool mostly_copying = copies && 2 * tally->on_gpu > tally->blocked;
    if (awaited && awaited != call && model->has_gpu_records && !mostly_copying) {
        g_autofree char *work = evidence_work(model, awaited);
        g_string_append_printf(text, ", waiting for %s", work);
    }
    proposal_say(proposal, "%s.", text->str);
    // The copy after an asynchronous library call is easily mistaken for that call.
    if (awaited && call_role(call) == ROLE_COPY && model_site(model, awaited) != proposal->site &&
        model_origin(model, awaited)->library_call && !model_origin(model, call)->library &&
        awaited->wait == WAIT_NONE)
        proposal_say(proposal, "%s is not to blame: its %s returned in %s.",
                     model_origin(model, awaited)->library_call,
                     call_role(awaited) == ROLE_LAUNCH ? "launch" : "call",
                     DURATION(awaited->end - awaited->start));
    say_idle_streams(inquiry, proposal);
}

// Each wait is for a new stream, which got its work only after the wait before had ended.
static bool serves_streams_in_turn(const struct inquiry *inquiry, const struct tally *tally)
{
    const struct model *model = inquiry->model;
    uint32_t turns = 0;
    for (guint i = 1; i < tally->calls->len; i++) {
        const struct call *before = tally_call(inquiry, tally, i - 1);
        const struct call *call = tally_call(inquiry, tally, i);
        if (call->source != before->source || call->thread != before->thread ||
            call->awaited == NONE || before->awaited == NONE)
            continue;
        const struct call *work = &model->calls[call->awaited];
        turns += work->start >= before->end && work->stream != model->calls[before->awaited].stream;
    }
    return 2 * turns > tally->calls->len;
}

void evidence_needed(const struct inquiry *inquiry, struct proposal *proposal, enum need need)
{
    // With a buffer for each stream, the program needs the wait, but not so soon.
    if (need == NEED_RING && serves_streams_in_turn(inquiry, &proposal->tally)) {
        if (is_explicit_wait(proposal_call(inquiry, proposal)))
            set_text(
                &proposal->fix,
                "give the other streams their work first, and wait for each stream only before the host next touches its buffer.");
        set_text(&proposal->assumes,
                 "no stream's work needs the results of the streams before it.");
        return;
    }
    proposal->certainty = CERTAINTY_CONDITIONAL;
    set_text(&proposal->assumes, "%s", need_conditions[need]);
}

void evidence_pinned_rate(const struct inquiry *inquiry, struct proposal *proposal)
{
    static const char *const sources[] = {
        [RATE_FROM_TRACE] = "as this run's own pinned copies did",
        [RATE_FROM_LINK] = "going by the GPU's recorded link",
        [RATE_BY_DEFAULT] = "a default for this GPU's generation, since its link was not recorded",
    };
    const struct tally *tally = &proposal->tally;
    const struct call *call = proposal_call(inquiry, proposal);
    if (!(call->marks & MARK_PAGEABLE) ||
        tally->bytes < (uint64_t)tally_count(tally) * LARGE_COPY || !tally->on_gpu)
        return;
    enum rate_source source;
    double rate = pinned_rate(inquiry->program, call, SCENARIO_LIKELY, &source);
    proposal_say(proposal, "The copying took %s, at %s/s. Pinned, it would run at about %s/s, %s.",
                 DURATION(tally->on_gpu),
                 BYTES((uint64_t)MIN(1e9 * (double)tally->bytes / (double)tally->on_gpu, 1e18)),
                 BYTES((uint64_t)MIN(1e9 * rate, 1e18)), sources[source]);
}

int64_t evidence_delay(const struct call *call)
{
    return MAX(call->gpu_start - call_issue_time(call), 0);
}

int64_t time_in_call(const struct model *model, const struct call *call)
{
    (void)model;
    return call->end - call->start;
}

int64_t time_on_gpu(const struct model *model, const struct call *call)
{
    (void)model;
    return call->marks & MARK_WORK ? call->gpu_end - call->gpu_start : 0;
}
