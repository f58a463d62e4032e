// Marks the steps that each kind of edit could change, and works out what they would become.
#include "analyzer/replay/program.h"

enum {
    LARGEST_SMALL_COPY = 64 << 10,
    LEAST_MERGED_RUN = 4
};
#define LONGEST_GAP_IN_CHAIN (50 * US)

static void flag(const struct program *program, uint32_t call, enum step_flag flag)
{
    if (program_step(program, call))
        program_step(program, call)->flags |= flag;
}

// A release whose site allocates again afterwards could have kept the memory.
static void find_churn(struct program *program)
{
    const struct model *model = program->model;
    program->release_sites = g_new(uint32_t, model->site_count);
    g_autoptr(GHashTable) live = g_hash_table_new(NULL, NULL); // address to its site, plus one
    g_autofree GSList **released = g_new0(GSList *, model->site_count);
    for (uint32_t i = 0; i < model->site_count; i++)
        program->release_sites[i] = NONE;
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        void *address = (void *)(uintptr_t)model_arguments(model, call)->object;
        if (!address || call->result || (call_type(call)->traits & TRAIT_ASYNC))
            continue;
        uint32_t site = model_site(model, call);
        if (call_role(call) == ROLE_ALLOCATE) {
            g_hash_table_insert(live, address, GUINT_TO_POINTER(site + 1));
            if (!released[site])
                continue;
            uint32_t release = GPOINTER_TO_UINT(released[site]->data);
            released[site] = g_slist_delete_link(released[site], released[site]);
            flag(program, i, STEP_POOLABLE);
            flag(program, release, STEP_POOLABLE);
            program->release_sites[site] = model_site(model, &model->calls[release]);
        } else if (call_role(call) == ROLE_FREE && g_hash_table_contains(live, address)) {
            site = GPOINTER_TO_UINT(g_hash_table_lookup(live, address)) - 1;
            released[site] = g_slist_prepend(released[site], GUINT_TO_POINTER(i));
            g_hash_table_remove(live, address);
        }
    }
    for (uint32_t i = 0; i < model->site_count; i++)
        g_slist_free(released[i]);
}

// A pool hands freed memory back at the next synchronization, and the next allocation maps it
// again.
static void find_pool_cycles(struct program *program)
{
    const struct model *model = program->model;
    enum {
        FULL,
        FREED,
        EMPTIED
    } state = FULL;
    uint32_t emptied_by = NONE;
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        bool pooled = (call_type(call)->traits & TRAIT_ASYNC) && !call->result;
        if (pooled && call_role(call) == ROLE_FREE) {
            state = FREED;
        } else if (state == FREED && is_explicit_wait(call)) {
            state = EMPTIED;
            emptied_by = i;
        } else if (state == EMPTIED && pooled && call_role(call) == ROLE_ALLOCATE) {
            state = FULL;
            flag(program, emptied_by, STEP_EMPTIES_POOL);
            flag(program, i, STEP_REFILLS_POOL);
        }
    }
}

// Seeding is a kernel and a wait. The first on each stream has to happen.
static void find_reseeding(struct program *program)
{
    const struct model *model = program->model;
    g_autofree bool *seeded = g_new0(bool, model->stream_count);
    g_autofree uint32_t *launches = g_new0(uint32_t, model->thread_count); // the last, plus one
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        uint32_t launch = launches[call->thread] - 1;
        if (call_role(call) == ROLE_LAUNCH && (call->marks & MARK_WORK))
            launches[call->thread] = i + 1;
        if (!is_explicit_wait(call) || !(model_origin(model, call)->traits & LIBRARY_RESEEDS))
            continue;
        bool own =
            launch != NONE && model_site(model, &model->calls[launch]) == model_site(model, call);
        if (own && seeded[model->calls[launch].stream]) {
            flag(program, launch, STEP_RESEEDS);
            flag(program, i, STEP_RESEEDS);
        } else if (program_step(program, i)) {
            program_step(program, i)->need = NEED_FIRST_USE;
        }
        if (own)
            seeded[model->calls[launch].stream] = true;
    }
}

// The streams of a thread's work around a step.
struct neighbours {
    uint32_t previous, chosen;
    uint32_t next; // a step
};

// Legacy work would go to the stream of its thread's neighbouring work: what prepares data to the
// next one, all else to the last one.
static void find_better_stream(struct program *program, struct neighbours *near, uint32_t index)
{
    const struct model *model = program->model;
    const struct call *call = &program->calls[index];
    if (!model_on_legacy(model, call)) {
        if (call->operation_count && (call->marks & MARK_WORK))
            near->previous = near->chosen = call->stream;
        return;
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
    if (near->chosen != NONE && model->streams[near->chosen].context == call->context)
        program->steps[index].better_stream = near->chosen;
}

static void find_chain(struct program *program, bool *in_chain, uint32_t index)
{
    const struct call *call = &program->calls[index];
    if (*in_chain && (call->marks & MARK_WORK) && program->steps[index].gap < LONGEST_GAP_IN_CHAIN)
        program->steps[index].flags |= STEP_CHAINED;
    *in_chain = (call->marks & MARK_WORK) && call->wait == WAIT_NONE;
}

static bool is_small_copy(const struct model *model, const struct call *call)
{
    return call_role(call) == ROLE_COPY && (call->marks & MARK_WORK) &&
           model_bytes(model, call) <= LARGEST_SMALL_COPY;
}

struct merging {
    uint32_t run; // that the rest belongs to
    uint32_t copy, count;
    uint32_t wait; // that followed the copy, or NONE
    float bytes;
};

static void merge_copy(struct program *program, struct merging *site, uint32_t run, uint32_t index)
{
    const struct model *model = program->model;
    const struct call *call = &program->calls[index];
    const struct arguments *now = model_arguments(model, call);
    const struct call *last = site->run == run ? &program->calls[site->copy] : NULL;
    const struct arguments *before = last ? model_arguments(model, last) : NULL;
    // Copying to or from one place again and again is no run of data.
    if (!last || last->stream != call->stream ||
        (before->object == now->object && before->source == now->source))
        *site = (struct merging){run};
    if (site->count) {
        uint64_t bytes = model_bytes(model, last);
        if (now->object != before->object + bytes && now->source != before->source + bytes)
            program->steps[index].flags |= STEP_SCATTERED;
    }
    if (++site->count > LEAST_MERGED_RUN) {
        program->steps[site->copy].flags |= STEP_MERGED;
        program->steps[index].flags |= STEP_ENDS_MERGE;
        if (site->wait != NONE)
            program->steps[site->wait].flags |= STEP_MERGED;
    }
    site->bytes += (float)model_bytes(model, call);
    program->steps[index].extra = site->bytes;
    site->copy = index;
    site->wait = NONE;
}

// A run is small copies, each perhaps with a wait from its own site, and nothing else.
static void find_run(struct program *program, struct merging *sites, uint32_t *run, uint32_t index)
{
    const struct model *model = program->model;
    const struct call *call = &program->calls[index];
    struct merging *site = &sites[model_site(model, call)];
    if (is_small_copy(model, call))
        merge_copy(program, site, *run, index);
    else if (is_explicit_wait(call) && site->run == *run && site->wait == NONE)
        site->wait = index;
    else
        ++*run;
}

// One walk serves three searches, because a thread's steps lie far apart in memory.
static void walk_threads(struct program *program)
{
    const struct model *model = program->model;
    g_autofree struct merging *sites = g_new0(struct merging, model->site_count);
    for (uint32_t thread = 0, run = 1; thread < model->thread_count; thread++, run++) {
        struct neighbours near = {NONE, NONE};
        bool in_chain = false;
        for (uint32_t i = program->threads[thread].first; i != NONE; i = program_next(program, i)) {
            find_better_stream(program, &near, i);
            find_chain(program, &in_chain, i);
            find_run(program, sites, &run, i);
        }
    }
}

static void find_compilations(struct program *program)
{
    int64_t counted_until = 0;
    for (uint32_t i = 0; i < program->model->load_count; i++) {
        const struct load *load = &program->model->loads[i];
        struct step *step = program_step(program, load->call);
        if (load->kind != TRACE_OVERHEAD_JIT || !step || load->end <= counted_until)
            continue;
        if (!(step->flags & STEP_COMPILES))
            step->extra = 0;
        step->flags = (step->flags | STEP_COMPILES) & ~STEP_ENDS_MERGE;
        step->extra += (float)(load->end - MAX(load->start, counted_until));
        counted_until = load->end;
    }
}

void program_find_patterns(struct program *program)
{
    find_churn(program);
    find_pool_cycles(program);
    find_reseeding(program);
    walk_threads(program);
    find_compilations(program);
}
