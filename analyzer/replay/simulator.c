// The host's side of a replay. Each thread has at most one event pending: the issue of its step.
#include "analyzer/replay/simulator.h"

#include <string.h>

#include "analyzer/replay/cold_start.h"
#include "analyzer/replay/folds.h"
#include "analyzer/replay/gpu.h"

struct host_thread {
    uint32_t step;
    struct action action;
    int64_t begin; // of its step, as far as is known yet
    uint32_t wake; // the next in the program's list that its step must meet
    uint32_t unmet;
    int64_t after_touch;  // host code that is left once it may use its buffers; -1 if it has none
    uint32_t barrier;     // a step that its next work must follow, or NONE
    uint32_t next_parked; // behind the same full stream, sleeper or fold
    float cold_time;      // see cold_start_hand_on
};

struct simulator {
    const struct program *program;
    struct run *run;
    struct gpu gpu;
    struct folds folds;
    struct host_thread *threads;
    uint32_t *parked;     // by stream: threads held because it is full
    GHashTable *sleepers; // step to the threads waiting for it to end, plus one
    int64_t *wake_ends;   // by step, for those that wake others; -1 until they end
    int64_t host_end;
};

static struct action edited_action(const struct simulator *simulator, uint32_t step)
{
    const struct run *run = simulator->run;
    struct action action = action_of(simulator->program, step, run->scenario);
    if (run->edits)
        edit_table_apply(run->edits, step, &action);
    return action;
}

static uint32_t first_wake(const struct program *program, uint32_t step)
{
    uint32_t low = 0, high = program->wakes->len;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (g_array_index(program->wakes, struct wake, middle).step < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// False if the thread has been put to sleep on a step that has not ended.
static bool meet_wakes(struct simulator *simulator, uint32_t index)
{
    const GArray *wakes = simulator->program->wakes;
    struct host_thread *thread = &simulator->threads[index];
    for (; thread->wake < wakes->len; thread->wake++) {
        const struct wake *wake = &g_array_index(wakes, struct wake, thread->wake);
        if (wake->step != thread->step)
            break;
        if (wake->holder &&
            edited_action(simulator, (uint32_t)(wake->holder - simulator->program->calls)).wait ==
                WAIT_NONE)
            continue;
        if (simulator->wake_ends[wake->after] < 0) {
            void *key = GUINT_TO_POINTER(wake->after);
            thread->next_parked =
                GPOINTER_TO_UINT(g_hash_table_lookup(simulator->sleepers, key)) - 1;
            g_hash_table_insert(simulator->sleepers, key, GUINT_TO_POINTER(index + 1));
            return false;
        }
        thread->begin = MAX(thread->begin, simulator->wake_ends[wake->after] + wake->delay);
    }
    return true;
}

static void post_issue(struct simulator *simulator, uint32_t index)
{
    struct host_thread *thread = &simulator->threads[index];
    if (thread->wake != NONE && !meet_wakes(simulator, index))
        return;
    if (simulator->program->steps[thread->step].zone == ZONE_LOOPS)
        simulator->run->loops_start = MIN(simulator->run->loops_start, thread->begin);
    if (simulator->run->schedule)
        simulator->run->schedule[thread->step] =
            (struct scheduled){.start = thread->begin,
                               .stream = thread->action.stream,
                               .replayed = !thread->action.removed};
    heap_push(&simulator->gpu.events, (struct keyed){thread->begin + (int64_t)thread->action.cost,
                                                     thread->step, EVENT_HOST});
}

// At rest before an unedited segment, the run goes on as the unedited one did until the next edit.
// Returns the step to go on from, or NONE at the end.
static uint32_t skip_segments(struct simulator *simulator, uint32_t step, int64_t *now)
{
    const struct program *program = simulator->program;
    const struct run *run = simulator->run;
    uint32_t count = program->segment_starts->len, from = program->steps[step].segment;
    const uint32_t *starts = (const void *)program->segment_starts->data;
    if (starts[from] != step)
        return step;
    if (!run->edited_segments)
        run->rests[from] = simulator->gpu.live ? -1 : *now;
    if (!run->edited_segments || simulator->gpu.live || run->rests[from] < 0)
        return step;
    const uint8_t *edited = memchr(run->edited_segments + from, true, count - from);
    uint32_t to = edited ? (uint32_t)(edited - run->edited_segments) : count;
    while (run->rests[to] < 0)
        to--;
    *now += run->rests[to] - run->rests[from];
    if (to == count)
        return NONE;
    for (uint32_t i = 0; to != from && i < FETCH_DISTANCE; i++)
        program_prefetch(program, starts[to] + i);
    return starts[to];
}

// Goes through the touches before a step, from NULL.
static bool next_touch(const struct program *program, uint32_t step, const struct touch **touch)
{
    const struct touch *all = (const void *)program->memory->touches->data;
    uint32_t count = program->memory->touches->len, call = program->first_call + step;
    uint32_t low = *touch ? (uint32_t)(*touch - all) + 1 : 0, high = *touch ? low : count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (all[middle].before < call)
            low = middle + 1;
        else
            high = middle;
    }
    *touch = &all[low];
    return low < count && all[low].before == call;
}

static void begin_step(struct simulator *simulator, uint32_t index, uint32_t step, int64_t now)
{
    const struct program *program = simulator->program;
    const struct program_thread *plan = &program->threads[index];
    struct host_thread *thread = &simulator->threads[index];
    struct run *run = simulator->run;
    if (step == NONE)
        now += plan->trailing;
    else if (run->rests && thread->cold_time <= 0)
        step = skip_segments(simulator, step, &now);
    if (step == NONE) {
        simulator->host_end = plan->counts ? MAX(simulator->host_end, now) : simulator->host_end;
        return;
    }

    struct fold_state *fold = folds_before(&simulator->folds, step);
    thread->step = step;
    if (fold && fold->end < 0) {
        thread->next_parked = fold->parked;
        fold->parked = index;
        return;
    }
    now = fold ? MAX(now, fold->end) : now;
    folds_note_begin(&simulator->folds, step, now);
    program_prefetch(program, program->steps[step].next);
    thread->action = edited_action(simulator, step);
    thread->cold_time = cold_start_hand_on(program, step, &thread->action, thread->cold_time);
    float gap = program->steps[step].gap * MAX(1 - thread->action.gap_cut, 0);
    thread->begin = now + (int64_t)gap;
    thread->wake = (program->steps[step].flags & STEP_WOKEN) && !thread->action.stays_awake
                       ? first_wake(program, step)
                       : NONE;
    run->steps_run++;
    thread->after_touch = -1;
    if (!(program->steps[step].flags & STEP_TOUCHES)) {
        post_issue(simulator, index);
        return;
    }
    float share = 0;
    for (const struct touch *touch = NULL; next_touch(program, step, &touch);)
        share = MAX(share, touch->share_after);
    thread->after_touch = (int64_t)(share * gap);
    heap_push(&simulator->gpu.events,
              (struct keyed){thread->begin - thread->after_touch, step, EVENT_HOST});
}

static void go_on_from_touch(struct simulator *simulator, uint32_t index, int64_t now)
{
    struct host_thread *thread = &simulator->threads[index];
    thread->begin = now + thread->after_touch;
    thread->after_touch = -1;
    post_issue(simulator, index);
}

static void await_touched_work(struct simulator *simulator, uint32_t index, int64_t now)
{
    const struct program *program = simulator->program;
    struct host_thread *thread = &simulator->threads[index];
    for (const struct touch *touch = NULL; next_touch(program, thread->step, &touch);)
        thread->unmet +=
            gpu_await(&simulator->gpu, touch->work - program->first_call, false, index);
    if (!thread->unmet)
        go_on_from_touch(simulator, index, now);
}

static void note_end(struct simulator *simulator, uint32_t step, int64_t now)
{
    if (simulator->program->steps[step].zone == ZONE_LOOPS)
        simulator->run->loops_end = MAX(simulator->run->loops_end, now);
    const struct fold_state *fold = folds_note_end(&simulator->folds, step, now);
    for (uint32_t index = fold ? fold->parked : NONE, next; index != NONE; index = next) {
        next = simulator->threads[index].next_parked;
        begin_step(simulator, index, simulator->threads[index].step, now);
    }
}

static void end_step(struct simulator *simulator, uint32_t index, int64_t now)
{
    const struct host_thread *thread = &simulator->threads[index];
    const struct step *step = &simulator->program->steps[thread->step];
    now += (int64_t)thread->action.tail;
    if (simulator->run->schedule)
        simulator->run->schedule[thread->step].end = now;
    if (step->flags & STEP_WAKES) {
        void *key = GUINT_TO_POINTER(thread->step);
        simulator->wake_ends[thread->step] = now;
        uint32_t sleeper = GPOINTER_TO_UINT(g_hash_table_lookup(simulator->sleepers, key)) - 1;
        g_hash_table_remove(simulator->sleepers, key);
        for (uint32_t next; sleeper != NONE; sleeper = next) {
            next = simulator->threads[sleeper].next_parked;
            post_issue(simulator, sleeper);
        }
    }
    note_end(simulator, thread->step, now);
    begin_step(simulator, index, step->next, now);
}

static void release(void *host, uint32_t index, int64_t now)
{
    struct simulator *simulator = host;
    if (--simulator->threads[index].unmet)
        return;
    if (simulator->threads[index].after_touch >= 0)
        go_on_from_touch(simulator, index, now);
    else
        end_step(simulator, index, now);
}

static void work_ended(void *host, uint32_t step, uint32_t stream, int64_t now)
{
    struct simulator *simulator = host;
    note_end(simulator, step, now);
    uint32_t index = stream == NONE ? NONE : simulator->parked[stream];
    if (index == NONE)
        return;
    simulator->parked[stream] = simulator->threads[index].next_parked;
    heap_push(&simulator->gpu.events,
              (struct keyed){now, simulator->threads[index].step, EVENT_HOST});
}

static uint32_t event_step(const struct program *program, const struct call *call)
{
    return program_step(program, call_event(call)) ? call_event(call) - program->first_call : NONE;
}

static void follow_stream(struct simulator *simulator, uint32_t stream)
{
    const struct program *program = simulator->program;
    struct order *order = &simulator->gpu.order;
    order_after_stream(order, stream);
    if (program->main_stream == NONE)
        return;
    if (stream - program->first_branch < MOST_BRANCHES)
        order_after(order, order->streams[program->main_stream].tail, REASON_EVENT);
    for (uint32_t i = 0; stream == program->main_stream && i < MOST_BRANCHES; i++)
        order_after(order, order->streams[program->first_branch + i].tail, REASON_EVENT);
}

// The unedited run keeps these orderings by its own means.
static void follow_data(struct simulator *simulator, uint32_t step)
{
    const struct program *program = simulator->program;
    struct call_list earlier =
        dependencies_of(&program->memory->dependencies, program->first_call + step);
    for (const uint32_t *call = earlier.begin; simulator->run->edits && call != earlier.end; call++)
        if (program_step(program, *call))
            order_after(&simulator->gpu.order, *call - program->first_call, REASON_EVENT);
}

static void submit_work(struct simulator *simulator, uint32_t index, int64_t now)
{
    struct host_thread *thread = &simulator->threads[index];
    const struct call *call = &simulator->program->calls[thread->step];
    const struct action *action = &thread->action;
    struct order *order = &simulator->gpu.order;
    follow_stream(simulator, action->stream);
    follow_data(simulator, thread->step);
    bool orders_peers = (call->marks & MARK_ORDERS_PEERS) && action->stream == call->stream;
    if (orders_peers)
        order_after_peers(order, call);
    if (action->beside != NONE)
        order_after_stream(order, action->beside);
    if (call_role(call) == ROLE_STREAM_WAIT)
        order_after(order, event_step(simulator->program, call), REASON_EVENT);
    if (action->loads_kernel)
        order_after_context(order, call->context, REASON_FIRST_LAUNCH);
    order_after(order, thread->barrier, REASON_EVENT);
    if (call->operation_count)
        thread->barrier = NONE;
    folds_note_work(&simulator->folds, thread->step);
    gpu_submit(&simulator->gpu, thread->step, action, now);
    if (orders_peers)
        order_submit_to_peers(order, call, thread->step);
    if (action->wait != WAIT_NONE)
        thread->unmet =
            gpu_await(&simulator->gpu, thread->step, action->wait == WAIT_OWN_START, index);
}

static void submit_wait(struct simulator *simulator, uint32_t index, int64_t now)
{
    struct host_thread *thread = &simulator->threads[index];
    const struct call *call = &simulator->program->calls[thread->step];
    struct order *order = &simulator->gpu.order;
    if (thread->action.wait == WAIT_STREAM)
        follow_stream(simulator, thread->action.stream);
    else if (thread->action.wait == WAIT_EVENT)
        order_after(order, event_step(simulator->program, call), REASON_EVENT);
    else
        order_after_context(order, call->context, REASON_OWN_STREAM);
    if (thread->action.leaves_barrier) {
        struct action barrier = {.lane = LANE_NONE, .stream = NONE, .queue = NONE};
        folds_note_work(&simulator->folds, thread->step);
        gpu_submit(&simulator->gpu, thread->step, &barrier, now);
        thread->barrier = thread->step;
        return;
    }
    // Among racing threads, a release that took in work which it did not wait for in the trace
    // would turn each small drift into a long delay.
    const struct program *program = simulator->program;
    bool racing = call_role(call) == ROLE_FREE && program->excerpt->active_threads > 1;
    if (racing && program_step(program, call->awaited))
        order_after(order, call->awaited - program->first_call, REASON_OWN_STREAM);
    for (uint32_t i = 0; i < order->dependency_count; i++) {
        uint32_t work = order->dependencies[i].work;
        if (!racing || program->calls[work].gpu_end <= call->end)
            thread->unmet += gpu_await(&simulator->gpu, work, false, index);
    }
}

static void issue(struct simulator *simulator, uint32_t step, int64_t now)
{
    uint32_t index = simulator->program->calls[step].thread;
    struct host_thread *thread = &simulator->threads[index];
    const struct action *action = &thread->action;
    if (thread->after_touch >= 0) {
        await_touched_work(simulator, index, now);
        return;
    }
    if (action->is_work && simulator->gpu.pending[action->stream] >=
                               program_depth(simulator->program, action->stream)) {
        thread->next_parked = simulator->parked[action->stream];
        simulator->parked[action->stream] = index;
        return;
    }
    order_begin(&simulator->gpu.order);
    if (action->is_work)
        submit_work(simulator, index, now);
    else if (action->wait != WAIT_NONE)
        submit_wait(simulator, index, now);
    if (!thread->unmet)
        end_step(simulator, index, now);
}

struct simulator *simulator_new(const struct program *program)
{
    struct simulator *simulator = g_new0(struct simulator, 1);
    simulator->program = program;
    gpu_init(&simulator->gpu, program);
    simulator->gpu.release = release;
    simulator->gpu.work_ended = work_ended;
    folds_init(&simulator->folds, program);
    simulator->gpu.host = simulator;
    simulator->threads = g_new(struct host_thread, program->model->thread_count);
    simulator->parked = g_new(uint32_t, simulator->gpu.order.stream_count);
    simulator->sleepers = g_hash_table_new(NULL, NULL);
    simulator->wake_ends = g_new(int64_t, program->wakes->len ? program->step_count : 0);
    return simulator;
}

void simulator_free(struct simulator *simulator)
{
    gpu_clear(&simulator->gpu);
    folds_clear(&simulator->folds);
    g_hash_table_unref(simulator->sleepers);
    g_free(simulator->threads);
    g_free(simulator->parked);
    g_free(simulator->wake_ends);
    g_free(simulator);
}

int64_t simulator_run(struct simulator *simulator, struct run *run)
{
    const struct program *program = simulator->program;
    struct gpu *gpu = &simulator->gpu;
    simulator->run = run;
    run->loops_start = INT64_MAX;
    simulator->host_end = program->start;
    gpu->schedule = run->schedule;
    gpu_reset(gpu);
    folds_reset(&simulator->folds);
    // In a damaged trace, threads may have been left waiting for each other.
    g_hash_table_remove_all(simulator->sleepers);
    for (uint32_t i = 0; i < gpu->order.stream_count; i++)
        simulator->parked[i] = NONE;
    for (uint32_t i = 0; i < program->wakes->len; i++)
        simulator->wake_ends[g_array_index(program->wakes, struct wake, i).after] = -1;
    for (uint32_t i = 0; i < program->model->thread_count; i++) {
        simulator->threads[i] = (struct host_thread){.barrier = NONE};
        if (program->threads[i].first != NONE)
            begin_step(simulator, i, program->threads[i].first, program->start);
    }
    for (struct keyed event; gpu_run(gpu, &event);)
        issue(simulator, event.index, event.key);
    int64_t end = MAX(simulator->host_end, gpu->last_end);
    if (run->rests && !run->edited_segments)
        run->rests[program->segment_starts->len] = end;
    return end;
}
