#include "analyzer/causes/support/pinning.h"

#include "analyzer/replay/action.h"
#include "analyzer/thresholds.h"

int64_t copying_time(const struct scan *scan, const struct tally *copies)
{
    int64_t time = 0;
    for (guint i = 0; i < copies->calls->len; i++) {
        struct step_view at = tally_view(scan, copies, i);
        const struct call *call = at.call;
        int64_t start = call->start + (int64_t)at.step->stall;
        if (call->blocker != NONE)
            start = MAX(start, MIN(at.model->calls[call->blocker].gpu_end, call->gpu_start));
        time += scan_scaled(scan, call, MAX(call_completion(call) - start, 0));
    }
    return MAX(time, copies->on_gpu);
}

bool needs_only_pinning(const struct scan *scan, const struct tally *copies)
{
    const struct call *call = &scan->model->calls[copies->heaviest];
    double rate = pinned_rate(scan->program, call, SCENARIO_LIKELY, NULL);
    if (scan->stream_count > 1 || !(call->marks & MARK_PAGEABLE) || rate <= 0 ||
        (call_type(call)->traits & TRAIT_ASYNC) || !call->operation_count ||
        copies->bytes < (uint64_t)tally_count(copies) * LEAST_SLOW_COPY)
        return false;
    double gain = (double)copying_time(scan, copies) - (double)copies->bytes / rate;
    int64_t in_calls = copies->in_calls;
    for (guint i = 0; i < copies->calls->len; i++) {
        struct step_view at = tally_view(scan, copies, i);
        in_calls -= scan_scaled(scan, at.call, (int64_t)at.step->stall);
    }
    return gain > PINNING_SHARE * (double)in_calls;
}
