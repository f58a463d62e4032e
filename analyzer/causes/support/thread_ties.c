#include "analyzer/causes/support/thread_ties.h"

// By source, whether several threads make calls from it.
static bool *find_common_sources(const struct program *program)
{
    bool *common = g_new0(bool, program->model->source_count + 1);
    g_autofree const struct call **last = g_new0(const struct call *, program->model->source_count);
    for (const struct call *call = program->calls; call < program->calls + program->step_count;
         call++) {
        common[call->source] |= last[call->source] && last[call->source]->thread != call->thread;
        last[call->source] = call;
    }
    return common;
}

// Threads that wake each other at one line only pass a lock.
static void weigh_handovers(const struct program *program, const bool *common,
                            struct thread_ties *ties)
{
    uint32_t handovers = 0, in_common_python = 0, enough = 2 * program->excerpt->active_threads;
    for (guint i = 0; i < program->wakes->len; i++) {
        const struct wake *wake = &g_array_index(program->wakes, struct wake, i);
        const struct call *waker = &program->calls[wake->after],
                          *woken = &program->calls[wake->step];
        if (wake->incidental || !program->threads[waker->thread].counts ||
            !program->threads[woken->thread].counts || waker->wait != WAIT_NONE ||
            waker->source == woken->source)
            continue;
        handovers++;
        in_common_python += common[waker->source] && common[woken->source] &&
                            frame_runs_python(model_origin(program->model, waker)->site);
    }
    ties->take_turns = handovers - in_common_python >= enough;
    ties->pass_lock = handovers >= enough;
}

// Only the code that they have in common counts, and so not the thread that prepares their inputs.
static void compare_buffers(const struct program *program, const bool *common,
                            struct thread_ties *ties)
{
    const struct accesses *accesses = &program->memory->data.accesses;
    const struct call *calls = accesses->model->calls, *first = NULL;
    g_autoptr(GHashTable) uses = g_hash_table_new(NULL, NULL); // by address: a writer if any
    for (const struct access *access = accesses->items; access != accesses_end(accesses);
         access++) {
        const struct call *call = &calls[access->call];
        if (access->on_host || !common[call->source] || !model_on_legacy(accesses->model, call))
            continue;
        first = first ? first : call;
        ties->buffers_are_known |= call->thread != first->thread;
        const struct access *other = g_hash_table_lookup(uses, GSIZE_TO_POINTER(access->address));
        bool is_same_buffer = other && other->allocated_by == access->allocated_by;
        if (is_same_buffer && calls[other->call].thread != call->thread &&
            (other->may_write || access->may_write)) {
            ties->common_buffer = access;
            return;
        }
        if (!is_same_buffer || !other->may_write)
            g_hash_table_insert(uses, GSIZE_TO_POINTER(access->address), (void *)access);
    }
}

struct thread_ties thread_ties_find(const struct program *program)
{
    struct thread_ties ties = {0};
    g_autofree bool *common = find_common_sources(program);
    weigh_handovers(program, common, &ties);
    compare_buffers(program, common, &ties);
    return ties;
}
