// What each call means by CUDA's rules: whether it puts work in a stream, and what it may wait for.
#include "analyzer/base/heap.h"
#include "analyzer/model/building.h"
#include "analyzer/thresholds.h"

struct state {
    struct model *model;
    GHashTable *events; // handle to its latest record, plus one
    GTree *pinned;      // start address to end address
    uint32_t *captures; // by stream: the call that began the capture that it joined, plus one
    uint32_t unseen_capture_end; // of one that began before a window opened; else 0
    bool lacks_peer_copies;
};

static bool is_stream_work(enum call_role role)
{
    return role == ROLE_LAUNCH || role == ROLE_GRAPH_LAUNCH || role == ROLE_HOST_FUNCTION ||
           role == ROLE_COPY || role == ROLE_MEMSET || role == ROLE_UNTIMED_WORK ||
           role == ROLE_EVENT_RECORD || role == ROLE_STREAM_WAIT;
}

// Without GPU records, the pinned allocations that were seen are all there is to go by.
static bool looks_pageable(const struct state *state, const struct call *call)
{
    const struct arguments *arguments = model_arguments(state->model, call);
    if (arguments->detail != TRACE_HOST_TO_DEVICE && arguments->detail != TRACE_DEVICE_TO_HOST)
        return false;
    uintptr_t host =
        arguments->detail == TRACE_HOST_TO_DEVICE ? arguments->source : arguments->object;
    GTreeNode *after = g_tree_upper_bound(state->pinned, (void *)host);
    GTreeNode *block = after ? g_tree_node_previous(after) : g_tree_node_last(state->pinned);
    return !block || host >= (uintptr_t)g_tree_node_value(block);
}

static enum trace_direction direction_of(const struct model *model, const struct call *call)
{
    if (call_role(call) != ROLE_COPY)
        return call_role(call) == ROLE_MEMSET ? TRACE_FILL : TRACE_DIRECTION_UNKNOWN;
    uint32_t direction = call->operation_count ? model->operations[call->first_operation].direction
                         : call->direction     ? call->direction
                                               : model_arguments(model, call)->detail;
    return direction < TRACE_DIRECTION_LIMIT ? direction : TRACE_DIRECTION_UNKNOWN;
}

static enum wait wait_of_copy(const struct model *model, const struct call *call)
{
    enum trace_direction direction = call->direction;
    bool pageable = call->marks & MARK_PAGEABLE, async = call_type(call)->traits & TRAIT_ASYNC;
    if (direction != TRACE_HOST_TO_DEVICE && direction != TRACE_DEVICE_TO_HOST)
        return direction == TRACE_HOST_TO_HOST ? WAIT_OWN_END : WAIT_NONE;
    if (direction == TRACE_DEVICE_TO_HOST || !pageable)
        return pageable || !async ? WAIT_OWN_END : WAIT_NONE;
    bool held = call->end - call->start > LEAST_HIDDEN_WAIT && call->gpu_start < call->end &&
                call->gpu_start - call->start > (call->end - call->start) * 9 / 10;
    return !async || held || model_bytes(model, call) > STAGED_UPLOAD_BYTES ? WAIT_OWN_START
                                                                            : WAIT_NONE;
}

static enum wait wait_of_memset(const struct model *model, const struct call *call)
{
    enum trace_memory memory =
        call->operation_count ? model->operations[call->first_operation].host_memory : 0;
    bool host_can_read = memory == TRACE_MEMORY_PINNED || memory == TRACE_MEMORY_MANAGED;
    return host_can_read && !(call_type(call)->traits & TRAIT_ASYNC) ? WAIT_OWN_END : WAIT_NONE;
}

static enum wait wait_of(const struct model *model, const struct call *call)
{
    const struct arguments *arguments = model_arguments(model, call);
    bool polled = arguments->amount > 1;
    switch (call_role(call)) {
    case ROLE_STREAM_SYNC:
        return call->stream != NONE ? WAIT_STREAM : WAIT_NONE;
    case ROLE_STREAM_QUERY:
        return call->stream != NONE && polled ? WAIT_STREAM : WAIT_NONE;
    case ROLE_EVENT_SYNC:
        return WAIT_EVENT;
    case ROLE_EVENT_QUERY:
        return polled ? WAIT_EVENT : WAIT_NONE;
    case ROLE_DEVICE_SYNC:
    case ROLE_CONTEXT_DESTROY:
        return WAIT_CONTEXT;
    case ROLE_FREE:
        return arguments->object && !(call_type(call)->traits & TRAIT_ASYNC) ? WAIT_CONTEXT
                                                                             : WAIT_NONE;
    case ROLE_COPY:
        return call->marks & MARK_WORK ? wait_of_copy(model, call) : WAIT_NONE;
    case ROLE_MEMSET:
        return call->marks & MARK_WORK ? wait_of_memset(model, call) : WAIT_NONE;
    case ROLE_LAUNCH:
    case ROLE_GRAPH_LAUNCH:
        return model->launch_blocking && (call->marks & MARK_WORK) ? WAIT_OWN_END : WAIT_NONE;
    default:
        return WAIT_NONE;
    }
}

// A capture lasts until the call that began it is given an `event`: the call that ended it.
static uint32_t capture_of(const struct state *state, uint32_t stream)
{
    uint32_t begin = stream == NONE ? NONE : state->captures[stream] - 1;
    return begin != NONE && state->model->calls[begin].event == NONE ? begin : NONE;
}

static bool is_captured(const struct state *state, uint32_t index)
{
    const struct call *calls = state->model->calls, *call = &calls[index];
    return !call->operation_count && (capture_of(state, call->stream) != NONE ||
                                      (index < state->unseen_capture_end &&
                                       call->thread == calls[state->unseen_capture_end].thread));
}

static uint32_t find_unseen_capture_end(const struct model *model)
{
    for (uint32_t i = 0, open = 0; model->recorded_from && i < model->call_count; i++) {
        enum call_role role = call_role(&model->calls[i]);
        open += role == ROLE_CAPTURE_BEGIN;
        if (role == ROLE_CAPTURE_END && !open--)
            return i;
    }
    return 0;
}

static void follow_events_and_captures(struct state *state, uint32_t index)
{
    struct model *model = state->model;
    struct call *call = &model->calls[index];
    enum call_role role = call_role(call);
    void *handle = (void *)(uintptr_t)model_arguments(model, call)->object;
    if (role == ROLE_EVENT_RECORD)
        g_hash_table_insert(state->events, handle, GUINT_TO_POINTER(index + 1));
    else if (role == ROLE_EVENT_CREATE || role == ROLE_EVENT_DESTROY)
        g_hash_table_remove(state->events, handle);
    else if (!call->operation_count && (role == ROLE_STREAM_WAIT || role == ROLE_EVENT_SYNC ||
                                        role == ROLE_EVENT_QUERY || role == ROLE_EVENT_TIME))
        call->event = GPOINTER_TO_UINT(g_hash_table_lookup(state->events, handle)) - 1;

    if (call_event(call) != NONE && !(model->calls[call->event].marks & MARK_WORK)) {
        uint32_t capture = capture_of(state, model->calls[call->event].stream);
        if (role == ROLE_STREAM_WAIT && call->stream != NONE && capture != NONE)
            state->captures[call->stream] = capture + 1;
        call->event = NONE;
    }
    if (role == ROLE_CAPTURE_BEGIN && call->stream != NONE && !call->operation_count)
        state->captures[call->stream] = index + 1;
}

static void follow_memory(struct state *state, const struct call *call)
{
    const struct call_type *type = call_type(call);
    const struct arguments *arguments = model_arguments(state->model, call);
    void *address = (void *)(uintptr_t)arguments->object;
    if (type->traits & TRAIT_MANAGED)
        state->model->uses_managed_memory = true;
    if (state->model->has_gpu_records)
        return;
    if (type->role == ROLE_ALLOCATE && (type->traits & (TRAIT_PINNED | TRAIT_MANAGED)))
        g_tree_insert(state->pinned, address,
                      (void *)(uintptr_t)(arguments->object + arguments->amount));
    else if (type->role == ROLE_FREE)
        g_tree_remove(state->pinned, address);
}

// Its call may not say that it crosses GPUs. A copy of nothing, or within the host, has no record.
static bool may_be_peer_copy(const struct model *model, const struct call *call)
{
    return call_role(call) == ROLE_COPY && model_arguments(model, call)->amount &&
           (call->direction == TRACE_PEER_TO_PEER || call->direction == TRACE_DEVICE_TO_DEVICE ||
            call->direction == TRACE_DIRECTION_UNKNOWN);
}

static void interpret(struct state *state, uint32_t index)
{
    struct model *model = state->model;
    struct call *call = &model->calls[index];
    enum call_role role = call_role(call);
    call->direction = direction_of(model, call);
    // A failed end of capture still ends it.
    if (role == ROLE_CAPTURE_END && capture_of(state, call->stream) != NONE)
        model->calls[capture_of(state, call->stream)].event = index;
    if (call->result && !call->operation_count)
        return;
    if (call->operation_count && is_stream_work(role) &&
        (role != ROLE_GRAPH_LAUNCH || call->stream == NONE)) {
        call->stream = model->operations[call->first_operation].stream;
        call->context = (uint16_t)model->streams[call->stream].context;
    }
    if (role == ROLE_STREAM_CREATE && call->stream != NONE)
        model->streams[call->stream].created_by = index;
    follow_events_and_captures(state, index);
    follow_memory(state, call);
    if (call->stream != NONE && is_stream_work(role))
        call->marks |= is_captured(state, index) ? MARK_CAPTURED : MARK_WORK;
    if (role == ROLE_COPY && !model->has_gpu_records && looks_pageable(state, call))
        call->marks |= MARK_PAGEABLE;
    if ((call->marks & MARK_WORK) && !call->operation_count && model->has_gpu_records) {
        bool is_untimed = state->lacks_peer_copies && may_be_peer_copy(model, call);
        model->untimed_peer_copies += is_untimed;
        if (role == ROLE_LAUNCH || is_untimed)
            call->marks |= MARK_OUTSTANDING;
    }
    if (role == ROLE_COPY && !(call_type(call)->traits & TRAIT_ASYNC) &&
        model_arguments(model, call)->priority)
        call->marks |= MARK_ORDERS_PEERS;
    call->wait = wait_of(model, call);
}

void build_meaning(struct model *model)
{
    struct state state = {model,
                          g_hash_table_new(NULL, NULL),
                          g_tree_new(compare_addresses),
                          g_new0(uint32_t, model->stream_count),
                          find_unseen_capture_end(model),
                          model->device_count > 1 && model_fact(model, TRACE_FACT_NO_PEER_COPIES)};
    for (uint32_t i = 0; i < model->call_count; i++)
        interpret(&state, i);
    g_hash_table_unref(state.events);
    g_tree_unref(state.pinned);
    g_free(state.captures);
}
