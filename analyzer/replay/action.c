#include "analyzer/replay/action.h"

#include "analyzer/thresholds.h"

// docs/prediction.md gives the basis of these figures.
static const struct assumptions {
    enum contention contention;
    float tracer_scale;
    float link_efficiency; // pinned bandwidth over the link's raw rate
    float default_rate_scale;
    float driver_scale; // of staging, allocating and loading, which vary most from run to run
} scenarios[SCENARIO_COUNT] = {
    [SCENARIO_LIKELY] = {CONTENTION_LIKELY, 1, 0.83F, 1, 1},
    [SCENARIO_BEST] = {CONTENTION_LEAST, 0.6F, 0.88F, 1.1F, 1.2F},
    [SCENARIO_WORST] = {CONTENTION_MOST, 1.4F, 0.6F, 0.45F, 0.6F},
    [SCENARIO_AS_TRACED] = {CONTENTION_LIKELY, 0, 0.83F, 1, 1},
};

// The part of a call's own time that is tracing, which no clock of ours can see inside CUPTI.
static const struct tracer_cost {
    float share;
    float most; // for a graph, of each node
    // The same for a call that maps or unmaps a block of memory, and so takes far longer.
    float mapping_share, mapping_most;
} tracer_costs[ROLE_LIMIT] = {
    [ROLE_LAUNCH] = {0.36F, 4000},
    [ROLE_GRAPH_LAUNCH] = {0.5F, 500},
    [ROLE_COPY] = {0.4F, 4000},
    [ROLE_MEMSET] = {0.5F, 4000},
    [ROLE_STREAM_CREATE] = {0.5F, 4000},
    [ROLE_STREAM_DESTROY] = {0.5F, 4000},
    [ROLE_ALLOCATE] = {0.3F, 4000, 0.1F, 20000},
    [ROLE_FREE] = {0.3F, 4000, 0.1F, 20000},
};
// CUPTI keeps books on each module, event and allocation of a library's object.
#define TRACER_SHARE_OF_SET_UP 0.3F
enum {
    TRACER_GAP = 500
};

enum {
    COPY_SETUP = 1500,
    CHEAP_CALL = 300,
};

static const struct device *device_of(const struct model *model, const struct call *call)
{
    return &model->devices[model->contexts[call->context].device];
}

// PCIe 5, 4 and 3 with sixteen lanes, as GPUs of each generation have.
static double usual_rate(const struct device *device)
{
    return device->major >= 9 ? 50 : device->major == 8 ? 24 : 12;
}

double pinned_rate(const struct program *program, const struct call *copy, enum scenario scenario,
                   enum rate_source *source)
{
    const struct device *device = device_of(program->model, copy);
    const struct assumptions *assumed = &scenarios[scenario];
    // A GPU that uses the host's page tables is on NVLink, whatever PCIe link it also shows.
    bool on_pcie = !(device->link_flags & (TRACE_LINK_INTEGRATED | TRACE_LINK_HOST_PAGE_TABLES));
    double seen = program->pinned_rates[copy->direction];
    const double rates[] = {
        [RATE_FROM_TRACE] = seen > 0 ? seen
                                     : MAX(program->pinned_rates[TRACE_HOST_TO_DEVICE],
                                           program->pinned_rates[TRACE_DEVICE_TO_HOST]),
        [RATE_FROM_LINK] = on_pcie ? device->link_bytes_per_ns * assumed->link_efficiency : 0,
        [RATE_BY_DEFAULT] = on_pcie ? usual_rate(device) * assumed->default_rate_scale : 0,
        [RATE_UNKNOWN] = 0,
    };
    enum rate_source best = RATE_FROM_TRACE;
    while (best < RATE_UNKNOWN && rates[best] <= 0)
        best++;
    if (source)
        *source = best;
    return rates[best];
}

void action_take_time(struct action *action, float time)
{
    float from_cost = MIN(time, action->cost);
    action->cost -= from_cost;
    action->tail = MAX(action->tail - (time - from_cost), 0);
}

static void remove_tracer_cost(struct action *action, const struct model *model,
                               const struct call *call, const struct step *step, float scale)
{
    enum call_role role = call_role(call);
    const struct tracer_cost *cost = &tracer_costs[role];
    float most = cost->most * (role == ROLE_GRAPH_LAUNCH ? (float)call->operation_count : 1);
    float own = MAX(action->cost + action->tail - step->stall, 0);
    float hidden =
        !action->is_work && model->sources[call->source].sets_up_object
            ? TRACER_SHARE_OF_SET_UP * own
            : MAX(MIN(cost->share * own, most), MIN(cost->mapping_share * own, cost->mapping_most));
    action_take_time(action, step->stall + scale * hidden);
    action->dependency_gap = MAX(action->dependency_gap - scale * TRACER_GAP, 0);
}

static void scale_driver_time(struct action *action, const struct call *call,
                              enum lifetime lifetime, float scale)
{
    enum call_role role = call_role(call);
    bool staged = (call->marks & MARK_PAGEABLE) && action->work > LEAST_STAGED_WORK;
    if (!staged && role != ROLE_ALLOCATE && role != ROLE_FREE && role != ROLE_LOAD &&
        lifetime != LIFETIME_EMPTIES_POOL)
        return;
    action->cost *= scale;
    action->tail *= scale;
    action->work *= scale;
}

void action_remove(struct action *action)
{
    *action = (struct action){action->scenario, .cost = CHEAP_CALL, .gap_cut = action->gap_cut,
                              .removed = true, .stays_awake = action->stays_awake};
}

void action_copy_pinned(struct action *action, const struct step_view *at, float bytes)
{
    const struct call *call = at->call;
    const struct device *device = device_of(at->model, call);
    float rate = (float)pinned_rate(at->program, call, action->scenario, NULL);
    // With no rate, no copy is taken to get faster.
    float added_bytes = MAX(bytes - (float)model_bytes(at->model, call), 0);
    action->work = rate > 0 ? COPY_SETUP + bytes / rate
                            : action->work + added_bytes / (float)usual_rate(device);
    action->queue = NONE;
    action->staged = false;
    enum lane lane = lane_of_pinned_copy(device, call->direction, (uint64_t)MIN(bytes, 0x1p63F));
    if (lane == LANE_NONE)
        return;
    action->lane = lane;
    action->share = 1;
    action->load = link_loads[scenarios[action->scenario].contention];
}

struct action action_of(const struct program *program, uint32_t index, enum scenario scenario)
{
    const struct call *call = &program->calls[index];
    const struct step *step = &program->steps[index];
    const struct assumptions *assumed = &scenarios[scenario];
    struct action action = {
        .scenario = scenario,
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
        .staged = call->marks & MARK_PAGEABLE,
    };
    if (assumed->tracer_scale > 0)
        remove_tracer_cost(&action, program->model, call, step, assumed->tracer_scale);
    if (assumed->driver_scale != 1)
        scale_driver_time(&action, call, program->memory->lifetimes[program->first_call + index],
                          assumed->driver_scale);
    return action;
}
