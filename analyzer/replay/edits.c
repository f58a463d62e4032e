#include "analyzer/replay/edits.h"

// docs/prediction.md gives the basis of these figures.
static const struct assumptions {
    enum contention contention;
    float tracer_scale;
    float node_gap;        // between the kernels of a graph
    float link_efficiency; // pinned bandwidth over the link's raw rate
    float default_rate_scale;
    float driver_scale; // of staging, allocating and loading, which vary most from run to run
} scenarios[SCENARIO_COUNT] = {
    [SCENARIO_LIKELY] = {CONTENTION_LIKELY, 1, 100, 0.83F, 1, 1},
    [SCENARIO_BEST] = {CONTENTION_LEAST, 0.6F, 0, 0.88F, 1.1F, 1.2F},
    [SCENARIO_WORST] = {CONTENTION_MOST, 1.4F, 1000, 0.6F, 0.45F, 0.6F},
    [SCENARIO_AS_TRACED] = {CONTENTION_LIKELY, 0, 100, 0.83F, 1, 1},
};

// The share of a call's own time that is tracing, which no clock of ours can see inside CUPTI.
static const float tracer_shares[ROLE_LIMIT] = {
    [ROLE_LAUNCH] = 0.36F, [ROLE_COPY] = 0.4F, [ROLE_MEMSET] = 0.5F, [ROLE_GRAPH_LAUNCH] = 0.5F};
enum {
    MOST_TRACER_COST = 4000,
    TRACER_COST_PER_NODE = 500,
    TRACER_GAP = 500
};

enum {
    COPY_SETUP = 1500,
    COPY_LATENCY = 8000,
    CHEAP_CALL = 300,
    GRAPH_LAUNCH_COST = 4000,
    LONGEST_LAUNCH = 200000
};
// A wait's tail up to this long is the wait's own; more is other work, which stays.
enum {
    WAIT_TAIL = 150000,
    UNSEEN_WAIT = 1000000,

    POOL_CALL = 10000
};

double pinned_rate(const struct program *program, const struct call *copy, enum scenario scenario,
                   enum rate_source *source)
{
    const struct model *model = program->model;
    const struct device *device = &model->devices[model->contexts[copy->context].device];
    const struct assumptions *assumed = &scenarios[scenario];
    // PCIe 5, 4 and 3 with sixteen lanes, as GPUs of each generation have.
    double usual = device->major >= 9 ? 50 : device->major == 8 ? 24 : 12;
    double seen = program->pinned_rates[copy->direction];
    const double rates[] = {
        [RATE_FROM_TRACE] = seen > 0 ? seen
                                     : MAX(program->pinned_rates[TRACE_HOST_TO_DEVICE],
                                           program->pinned_rates[TRACE_DEVICE_TO_HOST]),
        [RATE_FROM_LINK] = device->link_bytes_per_ns * assumed->link_efficiency,
        [RATE_BY_DEFAULT] = usual * assumed->default_rate_scale,
    };
    enum rate_source best = RATE_FROM_TRACE;
    while (best < RATE_BY_DEFAULT && rates[best] <= 0)
        best++;
    if (source)
        *source = best;
    return rates[best];
}

static void take_time(struct action *action, float time)
{
    float from_cost = MIN(time, action->cost);
    action->cost -= from_cost;
    action->tail = MAX(action->tail - (time - from_cost), 0);
}

static void remove_tracer_cost(struct action *action, const struct call *call,
                               const struct step *step, float scale)
{
    enum call_role role = call_role(call);
    float most = role == ROLE_GRAPH_LAUNCH ? (float)call->operation_count * TRACER_COST_PER_NODE
                                           : MOST_TRACER_COST;
    float hidden = tracer_shares[role] * MAX(action->cost + action->tail - step->stall, 0);
    take_time(action, step->stall + scale * MIN(hidden, most));
    action->dependency_gap = MAX(action->dependency_gap - scale * TRACER_GAP, 0);
}

static void scale_driver_time(struct action *action, const struct call *call,
                              const struct step *step, float scale)
{
    enum call_role role = call_role(call);
    bool staged = (call->marks & MARK_PAGEABLE) && action->work > POOL_CALL;
    if (!staged && role != ROLE_ALLOCATE && role != ROLE_FREE && role != ROLE_LOAD &&
        !(step->flags & STEP_EMPTIES_POOL))
        return;
    action->cost *= scale;
    action->tail *= scale;
    action->work *= scale;
}

static void remove_step(struct action *action)
{
    *action = (struct action){.cost = CHEAP_CALL, .removed = true};
}

static void set_copy(struct action *action, const struct program *program, const struct call *call,
                     enum scenario scenario, float bytes)
{
    const struct model *model = program->model;
    const struct device *device = &model->devices[model->contexts[call->context].device];
    action->work = COPY_SETUP + bytes / (float)pinned_rate(program, call, scenario, NULL);
    action->queue = NONE;
    enum lane lane = lane_of_pinned_copy(device, call->direction, (uint64_t)MIN(bytes, 0x1p63F));
    if (lane == LANE_NONE)
        return;
    action->lane = lane;
    action->share = 1;
    action->load = link_loads[scenarios[scenario].contention];
}

static void edit_copy(struct action *action, const struct program *program, uint32_t index,
                      enum scenario scenario, unsigned edits)
{
    const struct call *call = &program->calls[index];
    const struct step *step = &program->steps[index];
    bool async = call_type(call)->traits & TRAIT_ASYNC, pageable = call->marks & MARK_PAGEABLE;
    bool unblocked = (edits & EDIT_DEFER) ||
                     (!step->need && ((edits & EDIT_UNBLOCK) || (async && (edits & EDIT_PIN))));
    if ((edits & EDIT_MERGE) && (step->flags & STEP_ENDS_MERGE)) {
        // Pageable memory stays so; it moves at about a fifth of the pinned rate.
        set_copy(action, program, call, scenario, step->extra * (pageable ? 5 : 1));
    } else if (pageable && ((edits & EDIT_PIN) || unblocked)) {
        float recorded = action->work;
        set_copy(action, program, call, scenario, (float)model_bytes(program->model, call));
        action->work = MIN(action->work, recorded);
        action->latency = MIN(action->latency, COPY_LATENCY);
        action->dependency_gap = MIN(action->dependency_gap, COPY_LATENCY);
        action->cost = MIN(action->cost + action->tail, program->copy_cost);
        action->tail = 0;
        if (action->wait != WAIT_NONE || !async) {
            action->wait = WAIT_OWN_END;
            action->tail = MIN(step->tail, program->copy_cost);
        }
    }
    if (unblocked && action->wait != WAIT_NONE) {
        action->wait = WAIT_NONE;
        action->cost = MIN(action->cost + action->tail, program->copy_cost);
        action->tail = 0;
    }
    if ((edits & EDIT_STAY_ON_DEVICE) && call->direction == TRACE_DEVICE_TO_HOST)
        remove_step(action);
}

static void edit_wait(struct action *action, const struct call *call, const struct step *step,
                      unsigned edits)
{
    if ((edits & EDIT_KEEP_POOL) && (step->flags & STEP_EMPTIES_POOL))
        action->tail = MIN(action->tail, POOL_CALL);
    // A wait that went on long after all visible work was waiting for something unseen.
    bool unseen = is_explicit_wait(call) && !role_is_query(call_role(call)) &&
                  step->tail > UNSEEN_WAIT && !(step->flags & STEP_EMPTIES_POOL);
    bool dropped = step->need != NEED_FIRST_USE && !unseen &&
                   ((edits & EDIT_DEFER) || ((edits & EDIT_UNBLOCK) && !step->need));
    if (!dropped)
        return;
    if (!is_explicit_wait(call)) {
        action->wait = WAIT_NONE;
        return;
    }
    action->leaves_barrier = step->flags & STEP_ORDERS_STREAMS;
    if (!action->leaves_barrier)
        action->wait = WAIT_NONE;
    action->cost = 0;
    if (call->awaited != NONE && (action->tail < WAIT_TAIL || role_is_query(call_role(call))))
        action->tail = 0;
}

static void edit_place(struct action *action, const struct program *program, uint32_t index,
                       unsigned edits)
{
    const struct model *model = program->model;
    const struct call *call = &program->calls[index];
    uint32_t stream = action->stream;
    if (stream != NONE && model->streams[stream].kind == TRACE_STREAM_LEGACY) {
        uint32_t better = edits & EDIT_OWN_STREAM ? program->threads[call->thread].own_stream
                          : edits & EDIT_NEIGHBOUR_STREAM ? program->steps[index].better_stream
                                                          : NONE;
        action->stream = better == NONE ? stream : better;
    }
    if ((edits & EDIT_SIDE_STREAM) && call_role(call) == ROLE_HOST_FUNCTION && action->is_work) {
        action->beside = stream;
        action->stream = program->side_streams[call->context];
    }
    if (action->stream != stream)
        action->queue = NONE;
    else if ((edits & EDIT_MORE_QUEUES) && action->queue != NONE)
        action->queue = call_role(call) == ROLE_COPY ? NONE : stream % MOST_HARDWARE_QUEUES;
}

static void apply_edits(struct action *action, const struct program *program, uint32_t index,
                        enum scenario scenario, unsigned edits)
{
    const struct call *call = &program->calls[index];
    const struct step *step = &program->steps[index];
    enum call_role role = call_role(call);
    if (((edits & EDIT_POOL) && (step->flags & STEP_POOLABLE)) ||
        ((edits & EDIT_SEED_ONCE) && (step->flags & STEP_RESEEDS)) ||
        ((edits & EDIT_MERGE) && (step->flags & STEP_MERGED))) {
        remove_step(action);
        // A merged copy's data is moved by one call, so its loop goes too.
        action->cost = step->flags & STEP_MERGED ? 0 : action->cost;
        return;
    }
    edit_place(action, program, index, edits);
    if (role == ROLE_COPY && action->is_work) {
        edit_copy(action, program, index, scenario, edits);
    } else if (!action->is_work && action->wait != WAIT_NONE) {
        edit_wait(action, call, step,
                  role == ROLE_LOAD && (edits & EDIT_PRELOAD) ? EDIT_DEFER : edits);
    } else if ((edits & EDIT_ASYNC_LAUNCHES) && action->wait != WAIT_NONE) {
        action->wait = WAIT_NONE;
        action->tail = 0;
    }

    if (edits & EDIT_PRELOAD)
        action->loads_kernel = false;
    if ((edits & EDIT_KEEP_POOL) && (step->flags & STEP_REFILLS_POOL))
        take_time(action, MAX(action->cost + action->tail - POOL_CALL, 0));
    if ((edits & EDIT_NO_JIT) && (step->flags & STEP_COMPILES))
        take_time(action, step->extra);
    if ((edits & EDIT_GRAPH) && action->is_work && action->wait == WAIT_NONE && role != ROLE_COPY) {
        bool chained = step->flags & STEP_CHAINED;
        // A launch that took very long was loading its kernel, which a graph needs too.
        if (chained && !(call->marks & MARK_LOADS_KERNEL))
            take_time(action, LONGEST_LAUNCH);
        else
            action->cost = MAX(action->cost, GRAPH_LAUNCH_COST);
        if (chained)
            action->dependency_gap = MIN(action->dependency_gap, scenarios[scenario].node_gap);
    }
}

struct action action_of(const struct program *program, uint32_t index, enum scenario scenario,
                        unsigned edits)
{
    const struct call *call = &program->calls[index];
    const struct step *step = &program->steps[index];
    const struct assumptions *assumed = &scenarios[scenario];
    struct action action = {
        .cost = step->cost,
        .tail = step->tail,
        .work = step->work[assumed->contention],
        .load = step->load[assumed->contention],
        .share = step->share,
        .latency = step->latency,
        .dependency_gap = step->dependency_gap,
        .wait = step->flags & STEP_ONLY_HELD ? WAIT_NONE : call->wait,
        .lane = step->lane,
        .stream = call->stream,
        .queue = call->marks & MARK_IN_QUEUE_ORDER ? step->channel : NONE,
        .beside = NONE,
        .is_work = call->marks & MARK_WORK,
        .loads_kernel = call->marks & MARK_FIRST_LAUNCH,
        .behind_load = call->marks & MARK_BEHIND_LOAD,
    };
    if (assumed->tracer_scale > 0)
        remove_tracer_cost(&action, call, step, assumed->tracer_scale);
    if (assumed->driver_scale != 1)
        scale_driver_time(&action, call, step, assumed->driver_scale);
    if (edits && (step->flags & STEP_EDITABLE))
        apply_edits(&action, program, index, scenario, edits);
    return action;
}
