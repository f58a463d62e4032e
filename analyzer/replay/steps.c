#include "analyzer/replay/steps.h"

#include "analyzer/base/heap.h"
#include "analyzer/base/pages.h"
#include "analyzer/base/parallel.h"
#include "analyzer/replay/engine.h"
#include "analyzer/thresholds.h"

// Of work that shows no delay of its own, where the run has none to go by.
enum {
    USUAL_DELAY = 2000,
    USUAL_KERNEL_GAP = 1400 // as traced on an H200, where it is 0.9 to 2 us
};
enum {
    SAMPLES = 2001,
    SATURATING_WARPS = 16,
    SATURATING_BYTES = 8 << 20
};
enum {
    DEFAULT_COPY_COST = 3000
};

// Spread evenly over a sequence whose length is not known in advance.
struct sampler {
    int64_t values[SAMPLES];
    size_t count, seen, stride;
};

static void sample(struct sampler *sampler, int64_t value)
{
    if (sampler->seen++ & sampler->stride)
        return;
    if (sampler->count == SAMPLES) {
        for (size_t i = 0; i <= SAMPLES / 2; i++)
            sampler->values[i] = sampler->values[2 * i];
        sampler->count = SAMPLES / 2 + 1;
        sampler->stride = 2 * sampler->stride + 1;
    }
    sampler->values[sampler->count++] = value;
}

static int64_t typical(struct sampler *sampler, int64_t otherwise)
{
    return sampler->count ? median(sampler->values, sampler->count) : otherwise;
}

static void split_call(const struct model *model, const struct call *call, struct step *step)
{
    int64_t stall = call->end - call->start > 5 * US
                        ? model_stalled(model, call->thread, call->start, call->end)
                        : 0;
    int64_t issue = call->end, released = call->end;
    if (call->marks & MARK_WORK) {
        issue = released = MAX(call_issue_time(call), call->start + stall);
        if (call->wait >= WAIT_OWN_START)
            released = call->wait == WAIT_OWN_END ? call->gpu_end : call->gpu_start;
    } else if (call->wait != WAIT_NONE) {
        issue = call->start + stall;
        released = call->awaited == NONE ? issue : model->calls[call->awaited].gpu_end;
        // It lost a race with another thread's work, and must lose it in the replay too.
        if (call->awaited<model->call_count && & model->calls[call->awaited]> call)
            issue = MAX(issue, MIN(call_issue_time(&model->calls[call->awaited]) + 1,
                                   MIN(issue + LONGEST_LATENCY, call->end)));
    }
    step->stall = (float)stall;
    step->cost = (float)(issue - call->start);
    step->tail = (float)(call->end - CLAMP(released, issue, call->end));
}

// How long after the work before it this began, or -1 if something else decided that.
static int64_t dependency_gap(const struct model *model, const struct call *call)
{
    bool follows = call->reason == REASON_OWN_STREAM || call->reason == REASON_EVENT ||
                   call->reason == REASON_LEGACY_BARRIER || call->reason == REASON_FIRST_LAUNCH ||
                   call->reason == REASON_HOST_FUNCTION;
    return follows
               ? CLAMP(call->gpu_start - model->calls[call->blocker].gpu_end, 0, LONGEST_LATENCY)
               : -1;
}

static int64_t latency(const struct call *call)
{
    if (call->marks & MARK_BEHIND_BACKLOG)
        return call->gpu_start - call_issue_time(call);
    return call->reason == REASON_NOT_ISSUED
               ? CLAMP(call->gpu_start - call_issue_time(call), 0, LONGEST_LATENCY)
               : -1;
}

// Each operation keeps the delay that it showed, and gets the run's typical one for the other.
static void learn_delays(struct program *program)
{
    enum {
        LATENCY,
        KERNEL_GAP,
        TRANSFER_GAP,
        COPY_COST,
        KINDS
    };
    const struct model *model = program->model;
    g_autofree struct sampler *samplers = g_new0(struct sampler, KINDS);
    for (uint32_t i = 0; i < program->step_count; i++) {
        const struct call *call = &program->calls[i];
        if (!(call->marks & MARK_WORK) || !call->operation_count)
            continue;
        if (latency(call) >= 0)
            sample(&samplers[LATENCY], latency(call));
        if (call->reason == REASON_OWN_STREAM)
            sample(&samplers[call_role(call) == ROLE_COPY ? TRANSFER_GAP : KERNEL_GAP],
                   dependency_gap(model, call));
        if (call_role(call) == ROLE_COPY && call->wait == WAIT_NONE &&
            !(call->marks & MARK_PAGEABLE))
            sample(&samplers[COPY_COST],
                   (int64_t)(program->steps[i].cost - program->steps[i].stall));
    }
    int64_t usual[KINDS] = {[LATENCY] = USUAL_DELAY,
                            [KERNEL_GAP] = USUAL_KERNEL_GAP,
                            [TRANSFER_GAP] = USUAL_DELAY,
                            [COPY_COST] = DEFAULT_COPY_COST};
    for (int kind = 0; kind < KINDS; kind++)
        usual[kind] = typical(&samplers[kind], usual[kind]);
    program->copy_cost = (float)usual[COPY_COST];
    for (uint32_t i = 0; i < program->step_count; i++) {
        const struct call *call = &program->calls[i];
        if (!(call->marks & MARK_WORK) || !call->operation_count)
            continue;
        int64_t own_latency = latency(call), own_gap = dependency_gap(model, call);
        int64_t usual_gap = usual[call_role(call) == ROLE_COPY ? TRANSFER_GAP : KERNEL_GAP];
        // Work that others held back had started by then, however slow the usual start is.
        int64_t at_most = MAX(call->gpu_start - call_issue_time(call), 0);
        program->steps[i].latency =
            (float)(own_latency >= 0 ? own_latency : MIN(usual[LATENCY], at_most));
        program->steps[i].dependency_gap = (float)(own_gap >= 0 ? own_gap : usual_gap);
        // A pageable copy is staged once its stream has drained, however long that takes.
        if ((call->marks & MARK_PAGEABLE) && call->wait != WAIT_NONE && own_gap >= 0)
            program->steps[i].latency = program->steps[i].dependency_gap =
                (float)MAX(call->gpu_start - model->calls[call->blocker].gpu_end, 0);
    }
}

// A call that a full stream held gets the last ordinary cost of its site.
static void discount_full_streams(struct program *program)
{
    g_autofree float *ordinary = g_new0(float, program->model->site_count);
    for (uint32_t i = 0; i < program->step_count; i++) {
        const struct call *call = &program->calls[i];
        struct step *step = &program->steps[i];
        float *usual = &ordinary[model_site(program->model, call)];
        if ((call->marks & (MARK_WORK | MARK_DEEP_QUEUE)) == MARK_WORK)
            *usual = step->cost - step->stall;
        else if ((call->marks & MARK_DEEP_QUEUE) && call->wait == WAIT_NONE)
            step->cost = MIN(step->cost, step->stall + (*usual > 0 ? *usual : program->copy_cost));
    }
}

// Calls from one stack that agree in this ask the same of the driver; 0 if nothing says so. An
// allocation at a new address may have had to map a block.
static uint64_t request_of(const struct model *model, const struct call *call)
{
    if (call->marks & (MARK_LOADS_KERNEL | MARK_DEEP_QUEUE | MARK_QUEUE_FULL))
        return 0;
    switch (call_role(call)) {
    case ROLE_LAUNCH:
    case ROLE_MEMSET:
        return call->wait == WAIT_NONE;
    case ROLE_COPY:
        return model_bytes(model, call);
    case ROLE_ALLOCATE:
    case ROLE_FREE:
        return call_type(call)->traits & TRAIT_ASYNC ? 0 : model_arguments(model, call)->object;
    default:
        return 0;
    }
}

// Until CUPTI reuses its memory, every few calls touch a new page of it, which in a virtual
// machine takes as long as several calls.
static void discount_page_faults(struct program *program)
{
    struct last_call {
        uint64_t request;
        float time; // 0 after a spike, since two in a row are its new pace
    };
    g_autofree struct last_call *by_source = g_new0(struct last_call, program->model->source_count);
    for (uint32_t i = 0; i < program->step_count; i++) {
        const struct call *call = &program->calls[i];
        struct step *step = &program->steps[i];
        uint64_t request = request_of(program->model, call);
        if (!request)
            continue;
        struct last_call *last = &by_source[call->source];
        float own = step_own_time(step);
        bool is_spike = request == last->request && last->time > 0 && last->time < QUICK_CALL &&
                        own > CALL_SPIKE * last->time && own < LONGEST_LAUNCH;
        step->stall += is_spike ? own - last->time : 0;
        *last = (struct last_call){request, is_spike ? 0 : own};
    }
}

static void add_loads(const struct model *model, const struct operation *operation, double weight,
                      struct step *step)
{
    struct claim claim = claim_of(model, operation);
    double loads[CONTENTION_COUNT] = {claim.share, claim.share, claim.share};
    if (operation->shape != NONE) {
        struct occupancy occupancy = occupancy_of(model, operation);
        double touched = (double)operation->size / MAX(occupancy.multiprocessors, 1);
        double busy = touched * occupancy.warps_per_block / SATURATING_WARPS;
        loads[CONTENTION_MOST] = MAX(claim.share, MIN(touched, 1));
        loads[CONTENTION_LIKELY] = CLAMP(busy, claim.share, loads[CONTENTION_MOST]);
    } else {
        bool on_link = operation->direction == TRACE_HOST_TO_DEVICE ||
                       operation->direction == TRACE_DEVICE_TO_HOST;
        for (int level = 0; level < CONTENTION_COUNT; level++)
            loads[level] = on_link ? claim.share * link_loads[level]
                                   : MIN((double)operation->size / SATURATING_BYTES, 1);
    }
    for (int level = 0; level < CONTENTION_COUNT; level++)
        step->load[level] = (float)MIN(step->load[level] + weight * loads[level], 1);
    if (claim.lane == LANE_KERNELS || step->lane == LANE_NONE) {
        step->lane = claim.lane;
        step->share = (float)MIN(step->share + weight * claim.share, 1);
    }
}

// A graph is one opaque operation, which claims the average of what its nodes do.
static void find_claims(struct program *program, const struct call *call, struct step *step)
{
    const struct model *model = program->model;
    double span = (double)(call->gpu_end - call->gpu_start);
    bool is_graph = call_role(call) == ROLE_GRAPH_LAUNCH;
    enum trace_direction direction = call->direction;
    step->on_link = direction == TRACE_HOST_TO_DEVICE || direction == TRACE_DEVICE_TO_HOST;
    if (call->operation_count)
        step->channel = MIN(model->operations[call->first_operation].channel, LAST_CHANNEL);
    for (uint32_t i = 0; i < call->operation_count; i++) {
        const struct operation *operation = &model->operations[call->first_operation + i];
        double duration = (double)(operation->end - operation->start);
        if (!is_graph || operation->shape != NONE)
            add_loads(model, operation, call->operation_count > 1 && span > 0 ? duration / span : 1,
                      step);
    }
    // Kernels that leave room for each other still share the memory's bandwidth.
    for (int level = CONTENTION_LIKELY; level < CONTENTION_COUNT; level++)
        step->load[level] = MAX(step->load[level], program->memory->data.traffic[call->source]);
}

// Small kernels of an urgent stream take the next blocks that a full GPU frees, without waiting for
// the whole of the kernel that fills it.
static void let_urgent_work_overtake(struct program *program)
{
    const struct model *model = program->model;
    int32_t filling = INT32_MAX;
    for (uint32_t i = 0; i < program->step_count; i++)
        if (program->steps[i].lane == LANE_KERNELS && program->steps[i].share >= 1)
            filling = MIN(filling, model->streams[program->calls[i].stream].priority);
    for (uint32_t i = 0; i < program->step_count && filling < INT32_MAX; i++) {
        const struct call *call = &program->calls[i];
        struct step *step = &program->steps[i];
        if (step->lane != LANE_KERNELS || model->streams[call->stream].priority >= filling)
            continue;
        step->lane = LANE_NONE;
        if (call->reason == REASON_NO_ROOM && call->blocker != NONE)
            step->latency = (float)MAX(
                call->gpu_start - MAX(call->end, model->calls[call->blocker].gpu_start), 0);
    }
}

// Work that overlapped in the trace was slowed by that. Running the engines over the recorded
// times gives the work that each would be alone, and so lets an unedited replay match the trace.
static void find_work(void *data)
{
    struct program *program = data;
    const struct model *model = program->model;
    g_autofree struct keyed *starts = g_new(struct keyed, program->step_count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < program->step_count; i++) {
        const struct call *call = &program->calls[i];
        for (int level = 0; level < CONTENTION_COUNT; level++)
            program->steps[i].work[level] = (float)(call->gpu_end - call->gpu_start);
        if ((call->marks & MARK_WORK) && program->steps[i].load[CONTENTION_MOST] > 0)
            starts[count++] = (struct keyed){call->gpu_start, i};
    }
    keyed_sort(starts, count);
    g_autofree double *began = g_new(double, (size_t)count *CONTENTION_COUNT);
    struct engines engines[CONTENTION_COUNT];
    struct heap running = {0};
    for (int level = 0; level < CONTENTION_COUNT; level++)
        engines_init(&engines[level], model);
    for (uint32_t next = 0; next < count || running.count;) {
        bool ends = running.count && (next == count || running.items[0].key <= starts[next].key);
        struct keyed event = ends ? heap_pop(&running) : starts[next];
        const struct call *call = &program->calls[event.index];
        struct step *step = &program->steps[event.index];
        double *progress = &began[(size_t)(ends ? event.tag : next) * CONTENTION_COUNT];
        for (int level = 0; level < CONTENTION_COUNT; level++) {
            struct engine_use use =
                engine_use_of(model, call->context, step->on_link, step->load[level]);
            if (ends)
                step->work[level] =
                    (float)(engines_remove(&engines[level], use, event.key) - progress[level]);
            else
                progress[level] = engines_add(&engines[level], use, event.key);
        }
        if (!ends)
            heap_push(&running, (struct keyed){call->gpu_end, event.index, next++});
        if (next + FETCH_DISTANCE < count)
            program_prefetch(program, starts[next + FETCH_DISTANCE].index);
    }
    heap_clear(&running);
    for (int level = 0; level < CONTENTION_COUNT; level++)
        engines_clear(&engines[level]);
}

static void make_steps(void *data, uint32_t first, uint32_t end)
{
    struct program *program = data;
    for (uint32_t i = first; i < end; i++) {
        const struct call *call = &program->calls[i];
        struct step *step = &program->steps[i];
        *step = (struct step){.gap = program->excerpt->gaps[i],
                              .next = program->excerpt->next[i],
                              .zone = !(call->marks & MARK_IN_SCOPE)              ? ZONE_NONE
                                      : loops_hold(program->excerpt->loops, call) ? ZONE_LOOPS
                                                                                  : ZONE_OUTSIDE,
                              .lane = LANE_NONE,
                              .need = program->memory->orderings[program->first_call + i].need};
        split_call(program->model, call, step);
        // The tracer's time goes where every scenario but one takes it out.
        float observing =
            (float)model_observing_time(program->model, call, call->start - (int64_t)step->gap);
        step->gap -= observing;
        step->cost += observing;
        step->stall += observing;
        if (call->marks & MARK_WORK)
            find_claims(program, call, step);
    }
}

void steps_make(struct program *program)
{
    program->steps = g_new(struct step, program->step_count);
    prefer_huge_pages(program->steps);
    in_halves(program->step_count, make_steps, program);
    learn_delays(program);
    let_urgent_work_overtake(program);
    // It writes only the steps' work, and reads nothing that changes before it is finished.
    struct task finding_work = {find_work, program};
    task_start(&finding_work, program->step_count);
    discount_full_streams(program);
    discount_page_faults(program);
    task_finish(&finding_work);
}
