// Work that was queued before a window opened has no records, and its time would pass for idle. It
// shows where a stream's first work, or a first wait, is held up by nothing that was recorded.
#include "analyzer/model/building.h"

static bool started_late(const struct call *call, uint32_t index)
{
    if (call->wait >= WAIT_OWN_START)
        return call->awaited == index && call->gpu_start - call->start > LEAST_HIDDEN_WAIT;
    // These three are told from the times alone, which a backlog would explain as well.
    bool is_guess = call->reason == REASON_NO_ROOM || call->reason == REASON_COPY_ENGINE ||
                    call->reason == REASON_SHARED_QUEUE;
    return (is_guess || call->reason == REASON_UNEXPLAINED) &&
           call->gpu_start - call->end > LONGEST_LATENCY;
}

// A free or a wait for a recorded event may be slow by itself.
static bool returned_late(const struct model *model, const struct call *wait)
{
    if (!is_explicit_wait(wait) || call_event(wait) != NONE)
        return false;
    int64_t released = wait->awaited == NONE ? 0 : model->calls[wait->awaited].gpu_end;
    return wait->end - MAX(wait->start, released) > LEAST_HIDDEN_WAIT;
}

void build_backlog(struct model *model)
{
    model->backlog_end = model->recorded_from;
    if (!model->recorded_from || !model->has_gpu_records)
        return;
    // A delay that first shows later than this is more likely to have another cause.
    int64_t middle = (model->recorded_from + MIN(model->recorded_until, model->end)) / 2;
    g_autofree bool *is_clear = g_new0(bool, model->stream_count);
    for (uint32_t i = 0; i < model->call_count && model->calls[i].start < middle; i++) {
        struct call *call = &model->calls[i];
        bool waits = call->wait != WAIT_NONE && !(call->marks & MARK_UNFINISHED);
        if ((!waits && !call->operation_count) || (call->stream != NONE && is_clear[call->stream]))
            continue;
        if (call->operation_count ? started_late(call, i) : returned_late(model, call)) {
            call->marks |= MARK_BEHIND_BACKLOG;
            model->backlog_end =
                MAX(model->backlog_end, call->operation_count ? call->gpu_start : call->end);
        }
        if (call_role(call) == ROLE_DEVICE_SYNC)
            return;
        if (call->stream != NONE)
            is_clear[call->stream] = true;
    }
}
