#include "analyzer/causes/support/data_evidence.h"

#include "analyzer/causes/support/evidence.h"
#include "analyzer/memory/buffer_names.h"
#include "analyzer/memory/reach.h"

enum {
    CALLS_AROUND = 256 // on either side of a wait
};

// What some of a site's waits stand between.
struct survey {
    const struct scan *scan;
    bool is_blind;                              // some of that work was not observed
    const struct call *handing[HOST_USE_LIMIT]; // awaited work with a host buffer, by its use
    const struct call *earlier, *later;         // work on two streams that only the wait orders
    const struct access *shared, *beside;       // as in a relation
    bool feeds_other_streams;
    bool has_staged_upload; // whose source is free at once, but only while it is pageable
};

static const struct data *data_of(const struct scan *scan)
{
    return &scan->program->memory->data;
}

static bool is_staged(const struct call *call)
{
    return (call->marks & MARK_PAGEABLE) && call->direction == TRACE_HOST_TO_DEVICE &&
           call->wait == WAIT_NONE;
}

static bool shares_host_buffer(const struct scan *scan, const struct call *call)
{
    return (call_is_host_copy(call) && !is_staged(call)) ||
           (data_of(scan)->accesses.source_traits[call->source] & SOURCE_GIVEN_HOST);
}

static void survey_pair(struct survey *survey, uint32_t earlier, uint32_t later)
{
    const struct model *model = survey->scan->model;
    const struct call *a = &model->calls[earlier], *b = &model->calls[later];
    if (a->stream == b->stream)
        return;
    survey->feeds_other_streams = true;
    survey->is_blind |= !accesses_know(&data_of(survey->scan)->accesses, b);
    const struct relation *relation = relations_find(&data_of(survey->scan)->relations, a, b);
    if (!relation)
        return;
    survey->shared = survey->shared ? survey->shared : relation->shared;
    survey->beside = survey->beside ? survey->beside : relation->beside;
    struct call_list list = dependencies_of(&survey->scan->program->memory->dependencies, later);
    for (const uint32_t *call = list.begin; !survey->later && call != list.end; call++)
        if (*call == earlier && !reach_is_queued_behind(model, earlier, later)) {
            survey->earlier = a;
            survey->later = b;
        }
}

static bool completes(const struct model *model, uint32_t wait, uint32_t work)
{
    return reach_first_wait(model, work, work, wait + 1) == wait ||
           (call_is_host_copy(&model->calls[work]) &&
            host_uses_wait(model, work, wait + 1) == wait);
}

static void survey_wait(struct survey *survey, uint32_t wait)
{
    const struct model *model = survey->scan->model;
    const struct data *data = data_of(survey->scan);
    for (uint32_t i = wait + 1; i-- > 0 && wait - i < CALLS_AROUND;) {
        const struct call *work = &model->calls[i];
        if (!(work->marks & MARK_WORK) || call_role(work) == ROLE_EVENT_RECORD ||
            call_role(work) == ROLE_STREAM_WAIT || !completes(model, wait, i))
            continue;
        survey->is_blind |= !accesses_know(&data->accesses, work);
        survey->has_staged_upload |= is_staged(work);
        if (shares_host_buffer(survey->scan, work))
            survey->handing[data->host_uses[work->source].kind] = work;
        for (uint32_t j = wait + 1; j < model->call_count && j - wait < CALLS_AROUND; j++)
            if (call_gives_work(&model->calls[j]) && scan_holds(survey->scan, &model->calls[j]))
                survey_pair(survey, i, j);
    }
}

static struct survey survey_waits(const struct scan *scan, struct proposal *proposal)
{
    struct survey survey = {scan, .is_blind = !scan->model->observation_count};
    proposal->concerns_data = true;
    for (uint32_t i = 0;
         scan->model->observation_count && tally_examined(&proposal->tally, i) != NONE; i++)
        survey_wait(&survey, tally_examined(&proposal->tally, i));
    return survey;
}

static char *name_of(const struct scan *scan, const struct access *access)
{
    return buffer_name(scan->program->excerpt->whole, access);
}

static const char *host_noun(const struct call *work)
{
    return work->direction == TRACE_DEVICE_TO_HOST   ? "the result"
           : work->direction == TRACE_HOST_TO_DEVICE ? "the source"
                                                     : "the kernel's host memory";
}

// A watchpoint cannot tell a read of a download from a write.
static const char *host_verb(const struct call *work)
{
    return work->direction == TRACE_HOST_TO_DEVICE ? "rewrite" : "use";
}

const struct host_use *data_evidence_need(const struct scan *scan, struct proposal *proposal)
{
    const struct call *work = survey_waits(scan, proposal).handing[HOST_USE_AT_ONCE];
    if (!work)
        return NULL;
    const struct host_use *use = &data_of(scan)->host_uses[work->source];
    g_autofree char *buffer = name_of(scan, use->buffer), *place = evidence_toucher(use->toucher);
    proposal_state(proposal, BASIS_OBSERVED, buffer,
                   "The wait is needed: %s %ss %s before the GPU gets more work.", place,
                   host_verb(work), buffer ? buffer : host_noun(work));
    return use;
}

static void state_host_use(const struct survey *survey, struct proposal *proposal,
                           GPtrArray *doubts, enum host_use_kind kind)
{
    const struct call *work = survey->handing[kind];
    if (!work)
        return;
    const struct host_use *use = &data_of(survey->scan)->host_uses[work->source];
    g_autofree char *buffer = name_of(survey->scan, use->buffer),
                    *place = evidence_toucher(use->toucher);
    const char *name = buffer ? buffer : host_noun(work);
    enum basis basis = use->is_whole && kind != HOST_USE_UNSEEN ? BASIS_OBSERVED : BASIS_PRESUMED;
    if (kind == HOST_USE_LATER)
        proposal_state(proposal, basis, buffer, "Nothing %ss %s%s until %s, so wait %s.",
                       host_verb(work), use->is_whole ? "" : "either end of ", name, place,
                       use->is_whole ? "there" : "before the first code that touches any of it");
    else
        proposal_state(proposal, basis, buffer, "This thread did not %s %s%s while it was watched.",
                       host_verb(work), use->is_whole ? "" : "either end of ", name);
    if (kind != HOST_USE_LATER)
        g_ptr_array_add(doubts, g_strdup_printf("the host waits before any code that %ss %s",
                                                host_verb(work), name));
    else if (!use->is_whole)
        g_ptr_array_add(doubts,
                        g_strdup_printf("nothing %ss the rest of it sooner", host_verb(work)));
}

static void state_order(const struct survey *survey, struct proposal *proposal)
{
    const struct model *model = survey->scan->model;
    struct conflict conflict =
        relations_find(&data_of(survey->scan)->relations, survey->earlier, survey->later)->example;
    g_autofree char *buffer = name_of(survey->scan, conflict.later),
                    *earlier = evidence_work(model, survey->earlier),
                    *later = evidence_work(model, survey->later),
                    *stream = evidence_stream(model, survey->later->stream),
                    *line = evidence_place(model_origin(model, survey->earlier)->site);
    later[0] = call_role(survey->later) == ROLE_LAUNCH ? later[0] : g_ascii_toupper(later[0]);
    proposal_state(
        proposal, BASIS_OBSERVED, buffer,
        "%s on %s %s %s, which %s %s, so that stream must wait for an event recorded after %s.",
        later, stream, conflict.later->may_write ? "may write" : "reads",
        buffer ? buffer : "a buffer", earlier,
        !conflict.earlier->may_write ? "reads"
        : conflict.earlier->bytes    ? "writes"
                                     : "may write",
        line);
}

static void doubt_independence(const struct survey *survey, struct proposal *proposal,
                               GPtrArray *doubts)
{
    g_autofree char *shared = name_of(survey->scan, survey->shared),
                    *beside = name_of(survey->scan, survey->beside);
    if (survey->shared)
        g_ptr_array_add(
            doubts, g_strdup_printf("the launches that are all given %s can use it in any order",
                                    shared ? shared : "one buffer"));
    if (survey->beside)
        g_ptr_array_add(doubts, g_strdup_printf("the streams' different parts of %s do not overlap",
                                                beside ? beside : "one allocation"));
    if (survey->feeds_other_streams)
        g_ptr_array_add(doubts, g_strdup("the streams share no data through " HIDDEN_POINTERS));
    if ((survey->shared || survey->beside) && !survey->later)
        proposal->basis = BASIS_PRESUMED;
}

static void assume(struct proposal *proposal, GPtrArray *doubts)
{
    g_ptr_array_add(doubts, NULL);
    g_autofree char *text = g_strjoinv("; ", (char **)doubts->pdata);
    set_text(&proposal->assumes, "%s.", text);
}

enum wait_duty data_evidence_wait(const struct scan *scan, struct proposal *proposal)
{
    struct survey survey = survey_waits(scan, proposal);
    g_autoptr(GPtrArray) doubts = g_ptr_array_new_with_free_func(g_free);
    bool is_open =
        survey.is_blind || survey.handing[HOST_USE_UNKNOWN] || survey.handing[HOST_USE_AT_ONCE];
    if (survey.later)
        state_order(&survey, proposal);
    // Only a replay can tell whether streams that need each other's work could overlap.
    proposal->evident &= !survey.later;
    for (enum host_use_kind kind = HOST_USE_LATER; !is_open && kind > HOST_USE_UNKNOWN; kind--)
        state_host_use(&survey, proposal, doubts, kind);
    enum wait_duty duty =
        survey.later ? DUTY_ORDER_STREAMS
        : is_open || survey.handing[HOST_USE_UNSEEN] || survey.handing[HOST_USE_NEVER]
            ? DUTY_UNKNOWN
        : survey.handing[HOST_USE_LATER] ? DUTY_LATER_USE
                                         : DUTY_NONE;
    if (is_open) {
        proposal->basis = BASIS_PRESUMED;
        return duty;
    }
    if (survey.has_staged_upload)
        g_ptr_array_add(
            doubts,
            g_strdup(
                "once an upload's source is pinned, the host does not change it before the copy has run"));
    else if (duty == DUTY_NONE)
        proposal_state(proposal, BASIS_OBSERVED, NULL, "The awaited work hands the host nothing%s.",
                       survey.feeds_other_streams ? ", and no other stream's work depends on it"
                                                  : "");
    doubt_independence(&survey, proposal, doubts);
    g_ptr_array_add(doubts, g_strdup("no host timer or other process relies on the wait"));
    assume(proposal, doubts);
    return duty;
}
