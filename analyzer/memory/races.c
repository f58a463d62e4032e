#include "analyzer/memory/races.h"

#include "analyzer/base/heap.h"
#include "analyzer/memory/host_uses.h"
#include "analyzer/memory/reach.h"
#include "analyzer/thresholds.h"

// Each takes a pass over the trace.
enum {
    MOST_JUDGED = 256
};

// The reads of one stack's downloads.
struct early_reads {
    struct race race;
    bool is_excused;
};

// The host may poll a later download, and then read all that came before it.
static bool may_poll_another(const struct model *model, uint32_t download, uint32_t end)
{
    for (uint32_t i = download + 1; i < end; i++)
        if (model->calls[i].direction == TRACE_DEVICE_TO_HOST &&
            model->calls[i].stream == model->calls[download].stream &&
            model_bytes(model, &model->calls[i]) <= sizeof(uint64_t) &&
            model->calls[i].source != model->calls[download].source)
            return true;
    return false;
}

static void judge_read(const struct accesses *accesses, struct early_reads *reads, uint32_t index,
                       const struct watch *watch)
{
    const struct model *model = accesses->model;
    struct touch_place place = host_uses_locate(model, index, watch);
    if (!place.is_touch)
        return;
    bool was_lost = watch->end + CLOCK_SKEW < model->calls[index].gpu_end;
    if ((watch->flags & TRACE_WATCH_REPEATED) || reach_may_know(accesses, index, place.next) ||
        (!was_lost && may_poll_another(model, index, place.next)))
        reads->is_excused = true;
    else if (!reads->race.written || was_lost)
        reads->race =
            (struct race){accesses_find(accesses, index, true), NULL, place.toucher, was_lost};
}

static void find_early_reads(const struct accesses *accesses, GArray *races)
{
    const struct model *model = accesses->model;
    g_autofree struct early_reads *by_source = g_new0(struct early_reads, model->source_count);
    for (uint32_t i = 0; i < model->observation_count; i++) {
        const struct observation *observation = &model->observations[i];
        const struct call *call = &model->calls[observation->call];
        for (uint32_t j = 0; j < observation->watch_count; j++)
            if (call->direction == TRACE_DEVICE_TO_HOST && call->operation_count)
                judge_read(accesses, &by_source[call->source], observation->call,
                           &model->watches[observation->first_watch + j]);
    }
    for (uint32_t i = 0, judged = 0; i < model->source_count; i++)
        if (by_source[i].race.written && !by_source[i].is_excused && judged++ < MOST_JUDGED &&
            !reach_is_polled(model, by_source[i].race.written->call))
            g_array_append_val(races, by_source[i].race);
}

static bool is_plain(const struct model *model, const struct access *access)
{
    const struct call *call = &model->calls[access->call];
    return !access->on_host && !access->is_unplaced && call->operation_count &&
           (access->bytes || (access->is_parameter && call_role(call) == ROLE_LAUNCH));
}

static bool is_write_then_read(const struct model *model, struct conflict conflict)
{
    const struct call *writer = &model->calls[conflict.earlier->call],
                      *reader = &model->calls[conflict.later->call];
    if (!is_plain(model, conflict.earlier) || !is_plain(model, conflict.later) ||
        !conflict.earlier->may_write || conflict.later->may_write ||
        conflict.earlier->address != conflict.later->address)
        return false;
    return conflict.earlier->bytes || conflict.later->bytes ||
           model_work_name(model, writer) != model_work_name(model, reader);
}

// Kernels can order themselves through a flag.
static bool share_flag(const struct accesses *accesses, struct conflict conflict)
{
    const struct access *end = accesses_end(accesses);
    for (const struct access *a = accesses_from(accesses, conflict.earlier->call);
         a != end && a->call == conflict.earlier->call; a++)
        for (const struct access *b = accesses_from(accesses, conflict.later->call);
             b != end && b->call == conflict.later->call; b++)
            if (a->address == b->address && a->address != conflict.later->address && a->may_write &&
                b->may_write)
                return true;
    return false;
}

// The reader's stream may fill its own part of the buffer.
static bool has_own_writer(const struct accesses *accesses, const struct access *read)
{
    const struct call *calls = accesses->model->calls;
    for (const struct access *other = accesses->items; other != accesses_end(accesses); other++)
        if (other->may_write && !other->on_host && other->allocated_by == read->allocated_by &&
            calls[other->call].stream == calls[read->call].stream &&
            call_role(&calls[other->call]) != ROLE_MEMSET &&
            (!other->allocation || other->allocation == read->allocation))
            return true;
    return false;
}

// For all that its parameter says, a kernel may only read a table that a copy or another kernel has
// filled.
static bool may_be_table(const struct accesses *accesses, const struct access *written)
{
    const struct model *model = accesses->model;
    if (written->bytes)
        return false;
    if (model->recorded_from && written->allocated_by == NONE)
        return true; // it may have been filled before the window
    const char *writer = model_work_name(model, &model->calls[written->call]);
    for (const struct access *other = accesses->items; other < written; other++)
        if (other->may_write && !other->bytes && other->allocated_by == written->allocated_by &&
            (other->address == written->address || access_is_base_of(other, written)) &&
            model_work_name(model, &model->calls[other->call]) != writer)
            return true;
    // A copy has its addresses, observed or not.
    for (uint32_t i = written->allocated_by == NONE ? 0 : written->allocated_by; i < written->call;
         i++) {
        const struct call *call = &model->calls[i];
        if (call_role(call) == ROLE_COPY &&
            written->address - model_arguments(model, call)->object < model_bytes(model, call))
            return true;
    }
    return false;
}

// In any loop that the reader's stack takes part in.
static bool is_ordered_in_loop(const struct accesses *accesses, const struct loops *loops,
                               struct conflict conflict)
{
    const struct call *calls = accesses->model->calls, *reader = &calls[conflict.later->call];
    for (const struct loop *loop = loops->loops; loop != loops->loops + loops->loop_count; loop++) {
        uint32_t first = loop->first_call, last = loop->last_call;
        if (loop->parent != NONE || last < conflict.later->call)
            continue;
        while (first <= last && calls[first].source != reader->source)
            first++;
        while (first <= last && calls[last].source != reader->source)
            last--;
        if (first <= last && reach_may_order(accesses, calls[conflict.earlier->call].stream,
                                             reader->stream, first, last))
            return true;
    }
    return false;
}

static void find_unordered_streams(const struct accesses *accesses,
                                   const struct relations *relations, const struct loops *loops,
                                   GArray *races)
{
    const struct model *model = accesses->model;
    g_autoptr(GHashTable) judged = g_hash_table_new(pair_hash, NULL); // pairs of sources
    g_autofree bool *blamed = g_new0(bool, model->source_count);
    for (guint i = 0; i < relations->unordered->len && g_hash_table_size(judged) < MOST_JUDGED;
         i++) {
        struct conflict conflict = g_array_index(relations->unordered, struct conflict, i);
        const struct call *writer = &model->calls[conflict.earlier->call],
                          *reader = &model->calls[conflict.later->call];
        if (blamed[reader->source] || !is_write_then_read(model, conflict) ||
            !g_hash_table_add(judged,
                              GSIZE_TO_POINTER((gsize)writer->source << 32 | reader->source)) ||
            share_flag(accesses, conflict) || has_own_writer(accesses, conflict.later) ||
            may_be_table(accesses, conflict.earlier) ||
            reach_is_polled(model, conflict.earlier->call) ||
            is_ordered_in_loop(accesses, loops, conflict))
            continue;
        blamed[reader->source] = true;
        g_array_append_val(
            races, ((struct race){conflict.earlier, conflict.later,
                                  .was_lost = reader->gpu_start + CLOCK_SKEW < writer->gpu_end}));
    }
}

GArray *races_find(const struct accesses *accesses, const struct relations *relations,
                   const struct loops *loops)
{
    const struct model *model = accesses->model;
    GArray *races = g_array_new(false, false, sizeof(struct race));
    // The wait may be among the records that were lost.
    if (model->damaged_places || model->header.lost_records || model->cut)
        return races;
    find_early_reads(accesses, races);
    find_unordered_streams(accesses, relations, loops, races);
    return races;
}
