#include "analyzer/causes/support/rewrites.h"

#include "analyzer/thresholds.h"

enum {
    COPY_LATENCY = 8000
};

static void pin(const struct step_view *at, struct action *action)
{
    if (!action->staged)
        return;
    float recorded = action->work;
    action_copy_pinned(action, at, (float)model_bytes(at->model, at->call));
    action->work = MIN(action->work, recorded);
    action->latency = MIN(action->latency, COPY_LATENCY);
    action->dependency_gap = MIN(action->dependency_gap, COPY_LATENCY);
    action->cost = MIN(action->cost + action->tail, at->program->copy_cost);
    action->tail = 0;
    if (action->wait != WAIT_NONE || !(call_type(at->call)->traits & TRAIT_ASYNC)) {
        action->wait = WAIT_OWN_END;
        action->tail = MIN(at->step->tail, at->program->copy_cost);
    }
}

// The driver sends a tiny pageable copy with its commands, as quickly as a pinned one goes by a
// copy engine. All that there is to gain is the wait for earlier work.
static bool is_inline(const struct step_view *at, const struct action *action)
{
    return action->staged && action->wait != WAIT_NONE &&
           model_bytes(at->model, at->call) <= LARGEST_INLINE_COPY;
}

static void unblock_copy(const struct step_view *at, struct action *action)
{
    float cost = is_inline(at, action) && at->call->direction == TRACE_HOST_TO_DEVICE
                     ? action->cost + action->tail + MIN(action->latency, COPY_LATENCY)
                     : MIN(action->cost + action->tail, at->program->copy_cost);
    pin(at, action);
    if (action->wait == WAIT_NONE)
        return;
    action->wait = WAIT_NONE;
    action->cost = cost;
    action->tail = 0;
}

static void unblock_wait(const struct step_view *at, struct action *action)
{
    const struct call *call = at->call;
    // A wait that went on long after all visible work was waiting for something unseen.
    bool unseen = is_explicit_wait(call) && !role_is_query(call_role(call)) &&
                  at->step->tail > UNSEEN_WAIT && step_lifetime(at) != LIFETIME_EMPTIES_POOL;
    if (at->step->need == NEED_FIRST_USE || unseen)
        return;
    action->leaves_barrier = step_ordering(at).between_streams || step_ordering(at).between_kernels;
    if (!action->leaves_barrier)
        action->wait = WAIT_NONE;
    if (!is_explicit_wait(call))
        return;
    action->cost = 0;
    if (call->awaited != NONE && (action->tail < WAIT_TAIL || role_is_query(call_role(call))))
        action->tail = 0;
}

static bool is_copy(const struct step_view *at, const struct action *action)
{
    return action->is_work && call_role(at->call) == ROLE_COPY;
}

static void defer(const struct step_view *at, struct action *action)
{
    if (is_copy(at, action))
        unblock_copy(at, action);
    else if (!action->is_work && action->wait != WAIT_NONE)
        unblock_wait(at, action);
}

// By step, whether it is one of those that still wait.
static void *find_seldom_steps(const struct program *program)
{
    bool *waits = g_new(bool, program->step_count + 1);
    g_autofree uint32_t *counts = g_new0(uint32_t, program->model->source_count);
    for (uint32_t i = 0; i < program->step_count; i++)
        waits[i] = ++counts[program->calls[i].source] % SELDOM_PERIOD == 0;
    return waits;
}

static void defer_mostly(const struct step_view *at, struct action *action)
{
    if (!((const bool *)at->pattern)[at->index])
        defer(at, action);
}

static void drop(const struct step_view *at, struct action *action)
{
    if (!at->step->need)
        defer(at, action);
}

static void pin_and_unblock(const struct step_view *at, struct action *action)
{
    if (!is_copy(at, action))
        return;
    if ((call_type(at->call)->traits & TRAIT_ASYNC) && !at->step->need)
        unblock_copy(at, action);
    else if (!is_inline(at, action))
        pin(at, action);
}

static void keep(const struct step_view *at, struct action *action)
{
    if (step_lifetime(at) == LIFETIME_REALLOCATED)
        action_remove(action);
}

// The streams of a thread's work around a step.
struct neighbours {
    uint32_t previous, chosen;
    uint32_t next; // a step
};

// Legacy work would go to the stream of its thread's neighbouring work: what prepares data to the
// next one, all else to the last one.
static uint32_t choose_stream(const struct program *program, struct neighbours *near,
                              uint32_t index)
{
    const struct model *model = program->model;
    const struct call *call = &program->calls[index];
    if (!model_on_legacy(model, call)) {
        if (call->operation_count && (call->marks & MARK_WORK))
            near->previous = near->chosen = call->stream;
        return NONE;
    }
    if (call->marks & MARK_WORK) {
        uint32_t next = MAX(near->next, index);
        while (next != NONE && (!program->calls[next].operation_count ||
                                !(program->calls[next].marks & MARK_WORK) ||
                                model_on_legacy(model, &program->calls[next])))
            next = program->steps[next].next;
        bool prepares = call_prepares_data(call);
        bool goes_on = near->chosen != near->previous && near->chosen != NONE;
        near->next = next;
        near->chosen = next != NONE && (prepares || goes_on || near->previous == NONE)
                           ? program->calls[next].stream
                           : near->previous;
    }
    return near->chosen != NONE && model->streams[near->chosen].context == call->context
               ? near->chosen
               : NONE;
}

void *find_neighbouring_streams(const struct program *program)
{
    uint32_t *streams = g_new(uint32_t, program->step_count);
    for (uint32_t thread = 0; thread < program->model->thread_count; thread++) {
        struct neighbours near = {NONE, NONE};
        for (uint32_t i = program->threads[thread].first; i != NONE; i = program_next(program, i))
            streams[i] = choose_stream(program, &near, i);
    }
    return streams;
}

void action_move(struct action *action, uint32_t stream)
{
    if (stream == NONE)
        return;
    action->stream = stream;
    action->queue = NONE;
}

// A stream that another fix gives it comes first.
static void move_to_neighbour(const struct step_view *at, struct action *action)
{
    if (action->stream == at->call->stream)
        action_move(action, ((const uint32_t *)at->pattern)[at->index]);
}

const struct rewrite drop_wait = {"drop-wait", REWRITE_CHANGES, drop};
const struct rewrite defer_wait = {"defer-wait", REWRITE_CHANGES, defer};
const struct rewrite wait_seldom = {"wait-seldom", REWRITE_CHANGES, defer_mostly,
                                    find_seldom_steps};
const struct rewrite pin_copy = {"pin-copy", REWRITE_CHANGES, pin_and_unblock};
const struct rewrite keep_buffer = {"keep-buffer", REWRITE_REPLACES, keep};
const struct rewrite use_neighbouring_stream = {"use-neighbouring-stream", REWRITE_CHANGES,
                                                move_to_neighbour, find_neighbouring_streams};
