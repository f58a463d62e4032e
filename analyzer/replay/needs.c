// Looks for signs that the program needs a wait. A trace cannot prove that one may go; these signs
// keep those that plainly may not from being offered as faults.
#include "analyzer/model/heap.h"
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
    MAPPED_FLAG = 2,
    LARGEST_FLAG_BYTES = 4096,
    MOST_STEPS_AHEAD = 8,
    SHORTEST_EXCHANGE = 20000
};

struct last_use {
    uint32_t call;
    uint32_t waits;    // its thread's count of explicit waits by then
    int64_t host_time; // and the time that the thread had spent in its own code
};

static bool is_host_copy(const struct call *call)
{
    enum trace_direction direction = call->direction;
    return (call->marks & MARK_WORK) &&
           (direction == TRACE_HOST_TO_DEVICE || direction == TRACE_DEVICE_TO_HOST);
}

static uintptr_t host_address(const struct model *model, const struct call *copy)
{
    const struct arguments *arguments = model_arguments(model, copy);
    return copy->direction == TRACE_HOST_TO_DEVICE ? arguments->source : arguments->object;
}

// `buffers` gets, for each copy, the need that a wait which completes it has.
static void note_reuse(const struct program *program, uint8_t *buffers, uint32_t index,
                       const struct last_use *before, const struct last_use *now, bool in_ring)
{
    const struct model *model = program->model;
    const struct call *call = &model->calls[index];
    uint64_t bytes = model_bytes(model, call);
    bool upload = call->direction == TRACE_HOST_TO_DEVICE;
    bool same_thread = model->calls[before->call].thread == call->thread;
    if (upload && (((call->marks & MARK_PAGEABLE) && bytes <= STAGED_UPLOAD_BYTES) ||
                   (same_thread && (uint64_t)(now->host_time - before->host_time) <
                                       bytes / FASTEST_FILL_BYTES_PER_NS)))
        return;
    const uint32_t both[] = {before->call, index};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        if (!in_ring)
            buffers[both[i]] = upload ? NEED_REFILL : NEED_RESULT;
        else if (!buffers[both[i]])
            buffers[both[i]] = NEED_RING;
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
    g_autofree uint32_t *latest = g_new0(uint32_t, model->source_count); // copy from each stack
    g_autoptr(GHashTable) uses = g_hash_table_new(NULL, NULL); // to an index in `history`, plus one
    g_autoptr(GArray) history = g_array_new(false, false, sizeof(struct last_use));
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        struct last_use *now = &threads[call->thread];
        now->call = i;
        now->waits += is_explicit_wait(call);
        now->host_time += call->start - free_since[call->thread];
        free_since[call->thread] = call->end;
        if (!is_host_copy(call))
            continue;
        bool download = call->direction == TRACE_DEVICE_TO_HOST;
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
            bool in_ring = before->call < latest[call->source] &&
                           model->calls[before->call].source == call->source;
            note_reuse(program, buffers, i, before, now, in_ring);
            *before = *now;
        } else {
            g_array_append_vals(history, now, 1);
            g_hash_table_insert(uses, key, GUINT_TO_POINTER(history->len));
        }
        latest[call->source] = i;
    }
    return buffers;
}

// Memory that kernels and the host may both touch with no copy for the trace to see.
enum sharing {
    SHARING_NONE,
    SHARING_POSSIBLE, // kernels can reach any pinned memory, and some is never copied
    SHARING_DECLARED
};

static void forget_buffer_at(const struct model *model, GTree *buffers, uintptr_t address)
{
    GTreeNode *above = g_tree_upper_bound(buffers, (void *)address);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(buffers);
    if (node && address - (uintptr_t)g_tree_node_key(node) <
                    MAX(model_bytes(model, g_tree_node_value(node)), 1))
        g_tree_remove(buffers, g_tree_node_key(node));
}

static enum sharing find_sharing(const struct model *model)
{
    if (model->uses_managed_memory)
        return SHARING_DECLARED;
    g_autoptr(GTree) uncopied = g_tree_new(compare_addresses); // address to its allocation
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        const struct arguments *arguments = model_arguments(model, call);
        if (call_role(call) == ROLE_ALLOCATE && (call_type(call)->traits & TRAIT_PINNED) &&
            !call->result) {
            g_tree_insert(uncopied, (void *)(uintptr_t)arguments->object, (void *)call);
        } else if (call_role(call) == ROLE_COPY) {
            forget_buffer_at(model, uncopied, arguments->object);
            forget_buffer_at(model, uncopied, arguments->source);
        }
    }
    enum sharing sharing = SHARING_NONE;
    for (GTreeNode *node = g_tree_node_first(uncopied); node; node = g_tree_node_next(node)) {
        const struct call *call = g_tree_node_value(node);
        if ((model_arguments(model, call)->detail & MAPPED_FLAG) && call->id != CALL_cudaMallocHost)
            return SHARING_DECLARED;
        if (!model_origin(model, call)->library && model_bytes(model, call) <= LARGEST_FLAG_BYTES)
            sharing = SHARING_POSSIBLE;
    }
    return sharing;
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

// What a thread does in the few steps after a wait.
struct sequel {
    const struct call *awaited, *work; // the GPU work on either side of the wait; each may be NULL
    float host_time;                   // in its own code, before that work
    bool reads_time;                   // of an event, before it has waited for any later work
};

static struct sequel find_sequel(const struct program *program, uint32_t index)
{
    const struct model *model = program->model;
    struct sequel sequel = {0};
    uint32_t work = program->calls[index].awaited;
    sequel.awaited = work == NONE ? NULL : model_work_behind(model, &model->calls[work]);
    bool waited_again = false;
    for (int i = 0; i < MOST_STEPS_AHEAD && (index = program->steps[index].next) != NONE; i++) {
        const struct call *call = &program->calls[index];
        sequel.host_time += sequel.work ? 0 : program->steps[index].gap;
        if (!sequel.work && call->operation_count && (call->marks & MARK_WORK))
            sequel.work = call;
        waited_again |= call->wait != WAIT_NONE;
        sequel.reads_time |= !waited_again && call_role(call) == ROLE_EVENT_TIME;
        if (sequel.work && waited_again)
            break;
    }
    return sequel;
}

// An upload or fill followed by work elsewhere, or work followed by a download elsewhere, share
// data.
static bool orders_streams(const struct sequel *sequel)
{
    const struct call *awaited = sequel->awaited, *next = sequel->work;
    if (!awaited || !next || next->stream == awaited->stream)
        return false;
    return (call_prepares_data(awaited) && !call_prepares_data(next)) ||
           (next->direction == TRACE_DEVICE_TO_HOST && awaited->direction != TRACE_DEVICE_TO_HOST);
}

static bool is_peer_copy(const struct call *call)
{
    return call && call->direction == TRACE_PEER_TO_PEER;
}

// What holds for the whole process.
struct setting {
    enum sharing sharing;
    bool is_rank;
};

static enum need need_by_what_follows(const struct program *program, uint32_t index,
                                      const struct sequel *sequel, struct setting setting)
{
    const struct model *model = program->model;
    const struct call *call = &program->calls[index];
    if (sequel->reads_time)
        return NEED_TIMING;
    // A loop that does its own work between queries would lose that work with the wait.
    if (role_is_query(call_role(call))) {
        const struct arguments *polls = model_arguments(model, call);
        int64_t between = call->end - call->start - (int64_t)polls->source -
                          model_asleep(model, call->thread, call->start, call->end);
        if (between > (call->end - call->start) / 2)
            return NEED_HANDOVER;
    }
    if (program->steps[index].next == NONE && program->active_threads > 1)
        return NEED_HANDOVER;
    if (is_peer_copy(sequel->awaited) || is_peer_copy(sequel->work))
        return NEED_EXCHANGE;
    bool stays = sequel->awaited && sequel->work && sequel->awaited->stream == sequel->work->stream;
    // MPI and its kind send from device memory with no call for the trace to see.
    if (setting.is_rank && stays && sequel->host_time >= SHORTEST_EXCHANGE)
        return NEED_EXCHANGE;

    return setting.sharing == SHARING_DECLARED || (setting.sharing == SHARING_POSSIBLE && stays)
               ? NEED_SHARED_MEMORY
               : NEED_NONE;
}

void program_find_needs(struct program *program)
{
    g_autofree uint8_t *buffers = find_reused_buffers(program);
    find_completing_waits(program, buffers);
    struct setting setting = {find_sharing(program->model),
                              model_fact(program->model, TRACE_FACT_RANK)};
    for (uint32_t i = 0; i < program->step_count; i++) {
        struct step *step = &program->steps[i];
        if (!is_explicit_wait(&program->calls[i]))
            continue;
        struct sequel sequel = find_sequel(program, i);
        if (!step->need)
            step->need = need_by_what_follows(program, i, &sequel, setting);
        if (orders_streams(&sequel))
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
