// Looks for signs that the program needs a wait. A trace cannot prove that one may go; these signs
// keep those that plainly may not from being offered as faults.
#include "analyzer/replay/program.h"

// A download from a site with fewer calls is a result to be read, not one of a series.
enum {
    LEAST_SERIES = 3
};
// No host writes faster, so a buffer uploaded again sooner was not refilled in between.
enum {
    FASTEST_FILL_BYTES_PER_NS = 50
};
enum {
    STAGED_UPLOAD_BYTES = 2 << 20,
    MAPPED_FLAG = 2
};

struct last_use {
    uint32_t call;
    uint32_t waits;    // its thread's count of explicit waits by then
    int64_t host_time; // and the time that the thread had spent in its own code
};

static bool is_host_copy(const struct model *model, const struct call *call)
{
    enum trace_direction direction = model_direction(model, call);
    return (call->marks & MARK_WORK) &&
           (direction == TRACE_HOST_TO_DEVICE || direction == TRACE_DEVICE_TO_HOST);
}

static uintptr_t host_address(const struct model *model, const struct call *copy)
{
    const struct arguments *arguments = model_arguments(model, copy);
    return model_direction(model, copy) == TRACE_HOST_TO_DEVICE ? arguments->source
                                                                : arguments->object;
}

// `buffers` gets, for each copy, the need that a wait which completes it has.
static void note_reuse(const struct program *program, uint8_t *buffers, uint32_t index,
                       const struct last_use *before, const struct last_use *now)
{
    const struct model *model = program->model;
    const struct call *call = &model->calls[index];
    uint64_t bytes = model_bytes(model, call);
    bool upload = model_direction(model, call) == TRACE_HOST_TO_DEVICE;
    bool same_thread = model->calls[before->call].thread == call->thread;
    if (upload && (((call->marks & MARK_PAGEABLE) && bytes <= STAGED_UPLOAD_BYTES) ||
                   (same_thread && (uint64_t)(now->host_time - before->host_time) <
                                       bytes / FASTEST_FILL_BYTES_PER_NS)))
        return;
    const uint32_t both[] = {before->call, index};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        buffers[both[i]] = upload ? NEED_REFILL : NEED_RESULT;
        // With no wait of its own in between, the program relies on the copy itself to block.
        struct step *step = program_step(program, both[i]);
        bool async = call_type(&model->calls[both[i]])->traits & TRAIT_ASYNC;
        if (step && (!async || (same_thread && now->waits == before->waits)))
            step->need = buffers[both[i]];
    }
}

static uint8_t *find_reused_buffers(const struct program *program)
{
    const struct model *model = program->model;
    uint8_t *buffers = g_new0(uint8_t, model->call_count);
    g_autofree struct last_use *threads = g_new0(struct last_use, model->thread_count);
    g_autofree int64_t *free_since = g_new0(int64_t, model->thread_count);
    g_autoptr(GHashTable) uses = g_hash_table_new(NULL, NULL); // to an index in `history`, plus one
    g_autoptr(GArray) history = g_array_new(false, false, sizeof(struct last_use));
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        struct last_use *now = &threads[call->thread];
        now->call = i;
        now->waits += is_explicit_wait(call);
        now->host_time += call->start - free_since[call->thread];
        free_since[call->thread] = call->end;
        if (!is_host_copy(model, call))
            continue;
        bool download = model_direction(model, call) == TRACE_DEVICE_TO_HOST;
        struct step *step = program_step(program, i);
        if (download && model->sites[model_site(model, call)].call_count < LEAST_SERIES) {
            buffers[i] = NEED_ONLY_RESULT;
            if (step && !(call_type(call)->traits & TRAIT_ASYNC))
                step->need = NEED_ONLY_RESULT;
        }
        // A download and an upload of one address are a round trip through the host.
        uintptr_t address = host_address(model, call);
        uint32_t fetched = GPOINTER_TO_UINT(g_hash_table_lookup(uses, (void *)(address * 2 + 1)));
        uint32_t fetch = fetched ? g_array_index(history, struct last_use, fetched - 1).call : NONE;
        if (!download && fetch != NONE) {
            buffers[fetch] = NEED_RESULT;
            if (program_step(program, fetch) &&
                !(call_type(&model->calls[fetch])->traits & TRAIT_ASYNC))
                program_step(program, fetch)->need = NEED_RESULT;
        }
        void *key = (void *)(address * 2 + download);
        uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(uses, key));
        if (known) {
            struct last_use *before = &g_array_index(history, struct last_use, known - 1);
            note_reuse(program, buffers, i, before, now);
            *before = *now;
        } else {
            g_array_append_vals(history, now, 1);
            g_hash_table_insert(uses, key, GUINT_TO_POINTER(history->len));
        }
    }
    return buffers;
}

// Memory that kernels and the host can both touch with no copy for the trace to see.
static bool shares_memory(const struct model *model)
{
    g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        const struct arguments *arguments = model_arguments(model, call);
        if (call_role(call) == ROLE_ALLOCATE && (call_type(call)->traits & TRAIT_PINNED) &&
            (arguments->detail & MAPPED_FLAG) && call->id != CALL_cudaMallocHost)
            g_hash_table_add(mapped, (void *)(uintptr_t)arguments->object);
        else if (g_hash_table_size(mapped) && is_host_copy(model, call))
            g_hash_table_remove(mapped, (void *)host_address(model, call));
    }
    return model->uses_managed_memory || g_hash_table_size(mapped);
}

// The need of the copies that nobody has yet waited for, by stream.
struct pending {
    uint8_t *needs;
    uint32_t *copies; // the latest of them
    GArray *streams;  // that may have any
};

static void add_pending(struct pending *pending, uint32_t stream, enum need need, uint32_t call)
{
    if (!need)
        return;
    if (!pending->needs[stream])
        g_array_append_val(pending->streams, stream);
    pending->needs[stream] = need;
    pending->copies[stream] = call;
}

static enum need complete_pending(const struct model *model, struct pending *pending,
                                  const uint8_t *buffers, const struct call *wait)
{
    enum need need = NEED_NONE;
    if (wait->wait == WAIT_EVENT) {
        uint32_t stream = wait->event == NONE ? NONE : model->calls[wait->event].stream;
        if (stream != NONE && pending->copies[stream] < wait->event)
            pending->needs[stream] = NEED_NONE;
        return stream == NONE ? NEED_NONE : buffers[wait->event];
    }
    if (wait->wait == WAIT_STREAM && model->streams[wait->stream].kind != TRACE_STREAM_LEGACY) {
        need = pending->needs[wait->stream];
        pending->needs[wait->stream] = NEED_NONE;
        return need;
    }
    uint32_t kept = 0, *streams = (void *)pending->streams->data;
    for (uint32_t i = 0; i < pending->streams->len; i++) {
        const struct stream *stream = &model->streams[streams[i]];
        if (stream->context == wait->context &&
            (wait->wait == WAIT_CONTEXT || stream->kind != TRACE_STREAM_NON_BLOCKING)) {
            need = need ? need : pending->needs[streams[i]];
            pending->needs[streams[i]] = NEED_NONE;
        }
        if (pending->needs[streams[i]])
            streams[kept++] = streams[i];
    }
    g_array_set_size(pending->streams, kept);
    return need;
}

// A graph writes the same host addresses each time.
static bool downloads(const struct model *model, const struct call *graph)
{
    for (uint32_t i = 0; i < graph->operation_count; i++)
        if (model->operations[graph->first_operation + i].direction == TRACE_DEVICE_TO_HOST)
            return true;
    return false;
}

static void find_completing_waits(struct program *program, uint8_t *buffers)
{
    const struct model *model = program->model;
    g_autofree uint8_t *needs = g_new0(uint8_t, model->stream_count);
    g_autofree uint32_t *copies = g_new0(uint32_t, model->stream_count);
    g_autoptr(GArray) streams = g_array_new(false, false, sizeof(uint32_t));
    // A need passes through one event only; in a ring of buffers it would reach every stream.
    g_autofree bool *borrowed = g_new0(bool, model->call_count);
    struct pending pending = {needs, copies, streams};
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        enum call_role role = call_role(call);
        if (is_explicit_wait(call)) {
            enum need need = complete_pending(model, &pending, buffers, call);
            if (program_step(program, i))
                program_step(program, i)->need = need;
        } else if (!(call->marks & MARK_WORK)) {
            continue;
        } else if (role == ROLE_COPY && (call_type(call)->traits & TRAIT_ASYNC)) {
            add_pending(&pending, call->stream, buffers[i], i);
        } else if (role == ROLE_GRAPH_LAUNCH) {
            add_pending(&pending, call->stream, downloads(model, call) ? NEED_RESULT : NEED_NONE,
                        i);
        } else if (role == ROLE_EVENT_RECORD) {
            buffers[i] = needs[call->stream];
            borrowed[i] = call_role(&model->calls[copies[call->stream]]) == ROLE_STREAM_WAIT;
        } else if (role == ROLE_STREAM_WAIT && call->event != NONE && !borrowed[call->event]) {
            add_pending(&pending, call->stream, buffers[call->event], i);
        }
    }
}

// An upload followed by work elsewhere, or work followed by a download elsewhere, share data.
static bool orders_streams(const struct program *program, uint32_t index)
{
    enum {
        MOST_STEPS_AHEAD = 8
    };
    const struct model *model = program->model;
    const struct call *wait = &program->calls[index], *next = NULL;
    for (int i = 0; i < MOST_STEPS_AHEAD && !next && (index = program->steps[index].next) != NONE;
         i++)
        if (program->calls[index].operation_count && (program->calls[index].marks & MARK_WORK))
            next = &program->calls[index];
    if (!next || wait->awaited == NONE)
        return false;
    const struct call *awaited = model_work_behind(model, &model->calls[wait->awaited]);
    bool after_upload = model_direction(model, awaited) == TRACE_HOST_TO_DEVICE &&
                        model_direction(model, next) != TRACE_HOST_TO_DEVICE;
    bool before_download = model_direction(model, next) == TRACE_DEVICE_TO_HOST &&
                           model_direction(model, awaited) != TRACE_DEVICE_TO_HOST;
    return next->stream != awaited->stream && (after_upload || before_download);
}

static enum need need_by_what_follows(const struct program *program, uint32_t index, bool shared)
{
    const struct model *model = program->model;
    const struct call *call = &program->calls[index];
    uint32_t next = program->steps[index].next;
    if (next != NONE && call_role(&program->calls[next]) == ROLE_EVENT_TIME)
        return NEED_TIMING;
    // A loop that does its own work between queries would lose that work with the wait.
    if (role_is_query(call_role(call))) {
        const struct arguments *polls = model_arguments(model, call);
        int64_t between = call->end - call->start - (int64_t)polls->source -
                          model_asleep(model, call->thread, call->start, call->end);
        if (between > (call->end - call->start) / 2)
            return NEED_HANDOVER;
    }
    if (next == NONE && program->active_threads > 1)
        return NEED_HANDOVER;
    return shared ? NEED_SHARED_MEMORY : NEED_NONE;
}

void program_find_needs(struct program *program)
{
    g_autofree uint8_t *buffers = find_reused_buffers(program);
    find_completing_waits(program, buffers);
    bool shared = shares_memory(program->model);
    for (uint32_t i = 0; i < program->step_count; i++) {
        struct step *step = &program->steps[i];
        if (!is_explicit_wait(&program->calls[i]))
            continue;
        if (!step->need)
            step->need = need_by_what_follows(program, i, shared);
        if (orders_streams(program, i))
            step->flags |= STEP_ORDERS_STREAMS;
    }
    for (uint32_t i = 0; i < program->wakes->len; i++) {
        const struct wake *wake = &g_array_index(program->wakes, struct wake, i);
        const struct call *call = &program->calls[wake->after];
        if (!wake->incidental && !program->steps[wake->after].need &&
            (is_explicit_wait(call) || call_role(call) == ROLE_COPY))
            program->steps[wake->after].need = NEED_HANDOVER;
    }
}
