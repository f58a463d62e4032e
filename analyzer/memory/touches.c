#include "analyzer/memory/touches.h"

#include "analyzer/base/heap.h"
#include "analyzer/thresholds.h"

// Enough to hold the last work on each of a loop's streams.
enum {
    LAST_CALLS_OF_LOOP = 64
};

// The calls of an excerpt, thread after thread.
struct threads_calls {
    uint32_t *calls;
    uint32_t *places; // by call of the excerpt: where it stands among those
};

static struct threads_calls list_by_thread(const struct excerpt *excerpt)
{
    struct threads_calls list = {g_new0(uint32_t, excerpt->call_count),
                                 g_new0(uint32_t, excerpt->call_count)};
    g_autofree bool *seen = g_new0(bool, excerpt->model->thread_count);
    for (uint32_t first = 0, count = 0; first < excerpt->call_count; first++) {
        if (seen[excerpt->calls[first].thread])
            continue;
        seen[excerpt->calls[first].thread] = true;
        for (uint32_t i = first; i != NONE; i = excerpt->next[i]) {
            list.places[i] = count;
            list.calls[count++] = i;
        }
    }
    return list;
}

// The call that the use of this transfer's buffer comes just before, or NONE.
static uint32_t find_next(const struct excerpt *excerpt, const struct threads_calls *list,
                          uint32_t transfer, const struct host_use *use)
{
    uint64_t place = (uint64_t)list->places[transfer] + use->calls_until;
    const struct call *next =
        place < excerpt->call_count ? &excerpt->calls[list->calls[place]] : NULL;
    return next && next->thread == excerpt->calls[transfer].thread &&
                   next->source == use->next_source
               ? excerpt->first_call + list->calls[place]
               : NONE;
}

static void need_wait(const struct model *model, struct memory *memory, uint32_t transfer,
                      uint32_t end)
{
    const struct call *call = &model->calls[transfer];
    uint32_t wait = host_uses_wait(model, transfer, end);
    if (wait == NONE)
        return;
    memory->orderings[wait].need = call->direction == TRACE_DEVICE_TO_HOST   ? NEED_RESULT
                                   : call->direction == TRACE_HOST_TO_DEVICE ? NEED_REFILL
                                                                             : NEED_SHARED_MEMORY;
    memory->orderings[wait].basis = BASIS_OBSERVED;
}

static int compare_touches(const void *left, const void *right)
{
    return COMPARE(((const struct touch *)left)->before, ((const struct touch *)right)->before);
}

static void apply_host_uses(const struct excerpt *excerpt, struct memory *memory)
{
    const struct model *model = excerpt->model;
    struct threads_calls list = list_by_thread(excerpt);
    for (uint32_t i = 0; i < excerpt->call_count; i++) {
        const struct call *call = &excerpt->calls[i];
        const struct host_use *use = &memory->data.host_uses[call->source];
        if (use->kind < HOST_USE_LATER || !call_gives_work(call))
            continue;
        struct touch touch = {excerpt->first_call + i, find_next(excerpt, &list, i, use),
                              use->share_after};
        if (touch.before != NONE && (call->marks & MARK_PAGEABLE) &&
            call->direction == TRACE_DEVICE_TO_HOST)
            g_array_append_val(memory->pageable_reads, touch);
        if (use->kind == HOST_USE_AT_ONCE)
            need_wait(model, memory, touch.work, touch.before);
        else if (touch.before != NONE && call->gpu_end <= model->calls[touch.before].start)
            g_array_append_val(memory->touches, touch);
    }
    g_free(list.calls);
    g_free(list.places);
}

// The code after a loop is presumed to use what the loop had finished. Otherwise, dropping a loop's
// waits would seem to let all that code run beside it.
static void presume_use_after_loops(const struct excerpt *excerpt, struct memory *memory)
{
    for (uint32_t last = 0; last < excerpt->call_count; last++) {
        const struct call *call = &excerpt->calls[last];
        uint32_t next = excerpt->next[last];
        if (next == NONE || excerpt->gaps[next] < LEAST_CODE_AFTER_LOOP ||
            !loops_hold(excerpt->loops, call) || loops_hold(excerpt->loops, &excerpt->calls[next]))
            continue;
        for (uint32_t i = last + 1; i-- > 0 && last - i < LAST_CALLS_OF_LOOP;) {
            const struct call *work = &excerpt->calls[i];
            if (work->thread == call->thread && call_gives_work(work) && work->gpu_end <= call->end)
                g_array_append_val(
                    memory->touches,
                    ((struct touch){excerpt->first_call + i, excerpt->first_call + next, 1}));
        }
    }
}

void touches_apply(const struct excerpt *excerpt, struct memory *memory)
{
    if (excerpt->model->observation_count)
        apply_host_uses(excerpt, memory);
    if (excerpt->loops->main)
        presume_use_after_loops(excerpt, memory);
    g_array_sort(memory->touches, compare_touches);
}
