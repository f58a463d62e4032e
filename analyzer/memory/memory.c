#include "analyzer/memory/memory.h"

#include "analyzer/memory/host_buffers.h"
#include "analyzer/memory/lifetimes.h"
#include "analyzer/memory/sharing.h"
#include "analyzer/memory/touches.h"
#include "analyzer/thresholds.h"

enum {
    MOST_STEPS_AHEAD = 8,
};

// What a wait was for, and what its thread does in the next few calls.
struct surroundings {
    const struct call *awaited, *work; // the GPU work on either side of the wait; each may be NULL
    float host_time;                   // in its own code, before that work
    bool reads_time;                   // of an event, before it has waited for any later work
};

static struct surroundings find_surroundings(const struct excerpt *excerpt, uint32_t index)
{
    const struct model *model = excerpt->model;
    struct surroundings around = {0};
    uint32_t work = excerpt->calls[index].awaited;
    around.awaited = work == NONE ? NULL : model_work_behind(model, &model->calls[work]);
    bool waited_again = false;
    for (int i = 0; i < MOST_STEPS_AHEAD && (index = excerpt->next[index]) != NONE; i++) {
        const struct call *call = &excerpt->calls[index];
        around.host_time += around.work ? 0 : excerpt->gaps[index];
        if (!around.work && call->operation_count && (call->marks & MARK_WORK))
            around.work = call;
        waited_again |= call->wait != WAIT_NONE;
        around.reads_time |= !waited_again && call_role(call) == ROLE_EVENT_TIME;
        if (around.work && waited_again)
            break;
    }
    return around;
}

// By source, a bit for each stream that it gave work. Those 64 apart share one.
static uint64_t *find_streams_of_sources(const struct model *model)
{
    uint64_t *streams = g_new0(uint64_t, model->source_count);
    for (uint32_t i = 0; i < model->call_count; i++)
        if (model->calls[i].marks & MARK_WORK)
            streams[model->calls[i].source] |= UINT64_C(1) << model->calls[i].stream % 64;
    return streams;
}

// Unless their buffers say otherwise, an upload or fill followed by work elsewhere, or work
// followed by a download elsewhere, share data. So do kernels of unknown buffers that each have
// streams to themselves, as the stages of one chain do.
static void presume_order(const struct model *model, const struct data *data,
                          const uint64_t *streams_of_sources, const struct surroundings *around,
                          struct ordering *ordering)
{
    const struct call *awaited = around->awaited, *next = around->work;
    if (!awaited || !next || next->stream == awaited->stream)
        return;
    bool are_known =
        accesses_know(&data->accesses, awaited) && accesses_know(&data->accesses, next);
    const struct relation *relation = relations_find(&data->relations, awaited, next);
    if (are_known && !(relation && relation->beside && !relation->example.earlier))
        return;
    ordering->between_streams =
        (call_prepares_data(awaited) && !call_prepares_data(next)) ||
        (next->direction == TRACE_DEVICE_TO_HOST && awaited->direction != TRACE_DEVICE_TO_HOST);
    ordering->between_kernels =
        !are_known && call_role(awaited) == ROLE_LAUNCH && call_role(next) == ROLE_LAUNCH &&
        model_work_name(model, awaited) != model_work_name(model, next) &&
        !(streams_of_sources[awaited->source] & streams_of_sources[next->source]);
}

static bool is_peer_copy(const struct call *call)
{
    return call && call->direction == TRACE_PEER_TO_PEER;
}

// What holds for the whole process at the time.
struct process {
    enum sharing sharing;
    bool is_rank;
};

static enum need need_by_what_follows(const struct excerpt *excerpt, uint32_t index,
                                      const struct surroundings *around, struct process process)
{
    const struct model *model = excerpt->model;
    const struct call *call = &excerpt->calls[index];
    // Building a generator's state has to be waited for; only building it less often helps.
    if (model_origin(model, call)->traits & LIBRARY_RESEEDS)
        return NEED_FIRST_USE;
    if (around->reads_time)
        return NEED_TIMING;
    // A loop that does its own work between queries would lose that work with the wait.
    if (role_is_query(call_role(call))) {
        const struct arguments *polls = model_arguments(model, call);
        int64_t between = call->end - call->start - (int64_t)polls->source -
                          model_asleep(model, call->thread, call->start, call->end);
        if (between > (call->end - call->start) / 2)
            return NEED_HANDOVER;
    }
    if (excerpt->next[index] == NONE && excerpt->active_threads > 1)
        return NEED_HANDOVER;
    if (is_peer_copy(around->awaited) || is_peer_copy(around->work))
        return NEED_EXCHANGE;
    bool stays = around->awaited && around->work && around->awaited->stream == around->work->stream;
    // MPI and its kind send from device memory with no call for the trace to see.
    if (process.is_rank && stays && around->host_time >= SHORTEST_EXCHANGE)
        return NEED_EXCHANGE;

    return process.sharing == SHARING_DECLARED || (process.sharing == SHARING_POSSIBLE && stays)
               ? NEED_SHARED_MEMORY
               : NEED_NONE;
}

static void find_needs_by_what_follows(const struct excerpt *excerpt, struct memory *memory)
{
    g_autofree uint8_t *sharing = sharing_find(excerpt->model, &memory->data.accesses);
    g_autofree uint64_t *streams_of_sources = find_streams_of_sources(excerpt->model);
    // By thread, its event records since it last waited or made a stream wait.
    g_autofree uint32_t *records = g_new0(uint32_t, excerpt->model->thread_count);
    struct process process = {.is_rank = model_has_other_ranks(excerpt->model)};
    for (uint32_t i = 0; i < excerpt->call_count; i++) {
        struct ordering *ordering = &memory->orderings[excerpt->first_call + i];
        const struct call *call = &excerpt->calls[i];
        uint32_t *recorded = &records[call->thread];
        *recorded = call_role(call) == ROLE_STREAM_WAIT
                        ? 0
                        : *recorded + (call_role(call) == ROLE_EVENT_RECORD);
        if (!is_explicit_wait(call))
            continue;
        struct surroundings around = find_surroundings(excerpt, i);
        // Nsight Systems leaves out the calls that read an event's time.
        around.reads_time |= excerpt->model->is_imported && *recorded >= 2;
        *recorded = 0;
        process.sharing = sharing[excerpt->first_call + i];
        enum need need = need_by_what_follows(excerpt, i, &around, process);
        if (!ordering->need || need == NEED_FIRST_USE)
            ordering->need = need;
        presume_order(excerpt->model, &memory->data, streams_of_sources, &around, ordering);
    }
}

struct memory *memory_new(const struct excerpt *excerpt)
{
    const struct model *model = excerpt->model;
    struct memory *memory = g_new(struct memory, 1);
    data_init(&memory->data, excerpt->whole, excerpt->loops);
    dependencies_init(&memory->dependencies, model, &memory->data.relations);
    memory->touches = g_array_new(false, false, sizeof(struct touch));
    memory->pageable_reads = g_array_new(false, false, sizeof(struct touch));
    memory->orderings = g_new(struct ordering, model->call_count);
    for (uint32_t i = 0; i < model->call_count; i++)
        memory->orderings[i] = (struct ordering){NEED_NONE, .basis = BASIS_PRESUMED};
    host_buffers_find_needs(excerpt, memory);
    touches_apply(excerpt, memory);
    find_needs_by_what_follows(excerpt, memory);
    lifetimes_find(model, memory);
    return memory;
}

void memory_free(struct memory *memory)
{
    data_clear(&memory->data);
    dependencies_clear(&memory->dependencies);
    g_array_unref(memory->touches);
    g_array_unref(memory->pageable_reads);
    g_free(memory->orderings);
    g_free(memory->lifetimes);
    g_free(memory->release_sites);
    g_free(memory);
}
