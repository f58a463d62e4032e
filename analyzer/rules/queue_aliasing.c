#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

enum {
    DEFAULT_QUEUES = 8
};

static bool is_queued(const struct model *model, const struct call *call, const struct step *step)
{
    (void)model, (void)step;
    return call->marks & MARK_IN_QUEUE_ORDER;
}

static int64_t delay_in_queue(const struct model *model, const struct call *call)
{
    (void)model;
    return call->reason == REASON_SHARED_QUEUE ? evidence_delay(call) : 0;
}

// Each context has queues of its own.
static uint32_t most_streams_in_context(const struct inquiry *inquiry)
{
    const struct model *model = inquiry->model;
    g_autofree uint32_t *counts = g_new0(uint32_t, model->context_count);
    uint32_t most = 0;
    for (uint32_t i = 0; i < model->stream_count; i++) {
        counts[model->streams[i].context] += inquiry->busy_streams[i];
        most = MAX(most, counts[model->streams[i].context]);
    }
    return most;
}

void rule_queue_aliasing(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {CAUSE_QUEUE_ALIASING, WORK_ROLES, is_queued,
                                              .weigh = delay_in_queue};
    const struct model *model = inquiry->model;
    const char *setting = model_fact(model, TRACE_FACT_ENV "CUDA_DEVICE_MAX_CONNECTIONS");
    gint64 asked = setting ? g_ascii_strtoll(setting, NULL, 10) : 0;
    uint32_t queues = asked > 0 ? (uint32_t)MIN(asked, MOST_HARDWARE_QUEUES) : DEFAULT_QUEUES;
    uint32_t streams = most_streams_in_context(inquiry);
    // Another fault may hide the sharing, so it is proposed even where none was seen to delay.
    struct proposal *proposal =
        queues < MOST_HARDWARE_QUEUES && streams > queues ? propose_spread(inquiry, &fault) : NULL;
    if (!proposal)
        return;
    proposal_edit(proposal, NONE, EDIT_MORE_QUEUES);
    proposal->evident = true;
    proposal->needs_rebuild = false;
    proposal->cure = "more-queues";
    set_text(&proposal->title, "%u streams share %u hardware queue%s", streams, queues,
             PLURAL(queues));
    proposal_say(
        proposal,
        "Work cannot start before the work ahead of it in its queue has, whichever stream that is on.");
    set_text(&proposal->assumes,
             "the driver grants the queues, and the program does not set the variable itself.");
}
