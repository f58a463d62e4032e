#include "analyzer/causes/support/evidence.h"

#include "analyzer/causes/support/pinning.h"
#include "analyzer/thresholds.h"

#include <string.h>

enum {
    MOST_NAMED_STREAMS = 4,
    MOST_SITES_TIMES_STREAMS = 20000000,
    MOST_CALLS_SEARCHED = 4096,
};

const char *evidence_subject(const struct scan *scan, const struct proposal *proposal)
{
    const struct call *call = proposal_call(scan, proposal);
    const struct origin *origin = model_origin(scan->model, call);
    const char *library_call = origin_telling_call(origin);
    return library_call ? library_call : model_call_name(scan->model, call);
}

char *evidence_place(const struct frame *frame)
{
    if (!frame || !frame->file)
        return frame ? frame_describe(frame) : g_strdup("an unknown place");
    g_autofree char *file = g_path_get_basename(frame->file);
    return g_strdup_printf("%s:%u", file, frame->line);
}

static bool has_users_line(const struct frame *frame)
{
    return frame && frame->file && !symbols_is_vendor_source(frame->file);
}

// A watchpoint gives no stack, so the caller of code that is not the user's is unknown.
char *evidence_toucher(struct toucher toucher)
{
    if (!toucher.code || has_users_line(toucher.code) || !has_users_line(toucher.after))
        return evidence_place(toucher.code);
    g_autofree char *after = evidence_place(toucher.after),
                    *code = toucher.code->function ? symbols_bare_name(toucher.code->function)
                                                   : evidence_place(toucher.code);
    return g_strdup_printf("%s (called after %s)", code, after);
}

char *evidence_work(const struct model *model, const struct call *call)
{
    call = model_work_behind(model, call);
    const struct frame *site = model_origin(model, call)->site;
    const char *name = model_work_name(model, call);
    bool is_kernel = call_role(call) == ROLE_LAUNCH && call->operation_count;
    const char *article = is_kernel ? "" : "the ";
    if (!site || site->landmark)
        return g_strconcat(article, name, NULL);
    g_autofree char *place = evidence_place(site);
    return g_strdup_printf(site->file ? "%s%s (%s)" : "%s%s from %s", article, name, place);
}

char *evidence_stream(const struct model *model, uint32_t index)
{
    const struct stream *stream = &model->streams[index];
    return g_strconcat(stream->kind == TRACE_STREAM_LEGACY      ? "the "
                       : stream->numbered || stream->per_thread ? ""
                                                                : "stream ",
                       stream->label, NULL);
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
        all_numbered &= !marked[i] || model->streams[i].numbered;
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
static void say_idle_streams(const struct scan *scan, struct proposal *proposal)
{
    const struct model *model = scan->model;
    if (!evidence_can_name_streams(model))
        return;
    uint32_t index =
        g_array_index(proposal->tally.calls, uint32_t, (proposal->tally.calls->len - 1) / 2);
    const struct call *wait = &model->calls[index];
    g_autofree bool *idle = g_new0(bool, model->stream_count);
    for (uint32_t i = index + 1; i < model->call_count && i - index < MOST_CALLS_SEARCHED; i++) {
        const struct call *call = &model->calls[i];
        if (call->thread == wait->thread && (call->marks & MARK_WORK) && scan_holds(scan, call))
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
    proposal_say(proposal, "During a typical wait, %s had nothing queued.", streams);
}

uint32_t count_threads(const struct scan *scan, const struct tally *tally)
{
    g_autofree bool *seen = g_new0(bool, scan->model->thread_count);
    uint32_t count = 0;
    for (guint i = 0; i < tally->calls->len; i++) {
        uint32_t thread = tally_call(scan, tally, i)->thread;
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

static void say_held_host(const struct scan *scan, struct proposal *proposal, bool copies)
{
    const struct model *model = scan->model;
    const struct tally *tally = &proposal->tally;
    const struct call *call = proposal_call(scan, proposal);
    const struct call *awaited = awaited_work(model, call);
    uint32_t count = tally_count(tally);
    g_autoptr(GString) text = g_string_new(COUNT(count));
    const char *library = model_origin(model, call)->library;
    if (copies)
        g_string_append_printf(text, " %s of %s", count == 1 ? "copy" : "copies",
                               BYTES(tally->bytes / MAX(count, 1)));
    else
        g_string_append_printf(text, " %s%s", library ? "wait" : "call", PLURAL(count));
    if (library)
        g_string_append_printf(text, " inside %s (%s%s)", library,
                               copies || count == 1 ? "" : "the longest in ",
                               model_call_name(model, call));
    uint32_t threads = count_threads(scan, tally);
    if (tally->blocked && threads > 1)
        g_string_append_printf(text, " held the host for %s, summed over %u threads",
                               DURATION(tally->blocked), threads);
    else if (tally->blocked)
        g_string_append_printf(text, " held the host for %s", DURATION(tally->blocked));
    else
        g_string_append(
            text,
            " found the GPU already done, but would wait for it once the other findings are fixed");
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
    say_idle_streams(scan, proposal);
}

void evidence_held_host(const struct scan *scan, struct proposal *proposal)
{
    say_held_host(scan, proposal, false);
}

void evidence_copies_held_host(const struct scan *scan, struct proposal *proposal)
{
    say_held_host(scan, proposal, true);
}

void evidence_pinned_rate(const struct scan *scan, struct proposal *proposal)
{
    static const char *const sources[] = {
        [RATE_FROM_TRACE] = "as this run's own pinned copies did",
        [RATE_FROM_LINK] = "going by the GPU's recorded link",
        [RATE_BY_DEFAULT] = "a default for this GPU's generation, since its link was not recorded",
    };
    const struct tally *tally = &proposal->tally;
    const struct call *call = proposal_call(scan, proposal);
    if (!(call->marks & MARK_PAGEABLE) ||
        tally->bytes < (uint64_t)tally_count(tally) * LEAST_SLOW_COPY || !tally->on_gpu)
        return;
    int64_t time = copying_time(scan, tally);
    enum rate_source source;
    double rate = pinned_rate(scan->program, call, SCENARIO_LIKELY, &source);
    if (source == RATE_UNKNOWN) {
        proposal_say(
            proposal,
            "The copying took %s. This GPU does not reach host memory over PCIe, so pinning may not make it faster, and no such gain is counted.",
            DURATION(time));
        return;
    }
    proposal_say(proposal, "The copying took %s, at %s/s. Pinned, it would run at about %s/s, %s.",
                 DURATION(time),
                 BYTES((uint64_t)MIN(1e9 * (double)tally->bytes / (double)time, 1e18)),
                 BYTES((uint64_t)MIN(1e9 * rate, 1e18)), sources[source]);
}

int64_t evidence_delay(const struct call *call)
{
    return MAX(call->gpu_start - call_issue_time(call), 0);
}

int64_t gap_before(const struct scan *scan, const struct call *call)
{
    return (int64_t)scan->program->excerpt->gaps[call - scan->program->calls];
}

int64_t time_in_call(const struct scan *scan, const struct call *call)
{
    (void)scan;
    return call->end - call->start;
}

int64_t time_on_gpu(const struct scan *scan, const struct call *call)
{
    (void)scan;
    return call->marks & MARK_WORK ? call->gpu_end - call->gpu_start : 0;
}

int64_t steady_time_on_gpu(const struct scan *scan, const struct call *call)
{
    return call->marks & MARK_WORK ? model_in_scope(scan->steady, call->gpu_start, call->gpu_end)
                                   : 0;
}
