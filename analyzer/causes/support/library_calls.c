#include "analyzer/causes/support/library_calls.h"

#include "analyzer/base/heap.h"

// The wait after the run's last copy finds nothing to wait for, and so lies beyond the steps.
static const struct call *next_call(const struct step_view *at)
{
    if (at->step->next != NONE)
        return &at->program->calls[at->step->next];
    const struct excerpt *excerpt = at->program->excerpt;
    const struct model *whole = excerpt->whole;
    for (uint32_t i = excerpt_original(excerpt, (uint32_t)(at->call - at->model->calls)) + 1;
         i < whole->call_count; i++)
        if (whole->calls[i].thread == at->call->thread)
            return &whole->calls[i];
    return NULL;
}

static bool library_waits_next(const struct step_view *at)
{
    const struct call *next = next_call(at);
    if (!next)
        return false;
    const struct origin *origin = model_origin(at->model, next);
    return is_explicit_wait(next) && origin->library && !(origin->traits & LIBRARY_IS_WAIT);
}

bool is_async_transfer(const struct step_view *at)
{
    return (model_origin(at->model, at->call)->traits & LIBRARY_TRANSFERS) &&
           call_role(at->call) == ROLE_COPY && (call_type(at->call)->traits & TRAIT_ASYNC) &&
           !library_waits_next(at);
}

bool returns_value(const struct step_view *at)
{
    return (model_origin(at->model, at->call)->traits & LIBRARY_RETURNS_VALUE) &&
           !is_async_transfer(at);
}

static bool have_same_callers(const struct origin *a, const struct origin *b)
{
    for (size_t i = a->site_depth, j = b->site_depth; i < a->stack.depth && j < b->stack.depth;
         i++, j++)
        if (!frame_same_line(a->stack.frames[i], b->stack.frames[j]))
            return false;
    return true;
}

// Another call of the user's has begun when a stack comes round again, or its callers change.
void count_library_calls(const struct scan *scan, struct tally *tally)
{
    const struct model *model = scan->model;
    // Both hold a position in the tally, plus one: where each thread's current call began, and
    // where each thread last had each stack.
    g_autofree guint *began = g_new0(guint, model->thread_count);
    g_autoptr(GHashTable) seen = g_hash_table_new(pair_hash, NULL);
    double count = 0;
    for (guint i = 0; i < tally->calls->len; i++) {
        const struct call *call = tally_call(scan, tally, i);
        void *key = GSIZE_TO_POINTER((gsize)call->thread << 32 | call->source);
        guint *first = &began[call->thread];
        if (GPOINTER_TO_UINT(g_hash_table_lookup(seen, key)) >= *first ||
            !have_same_callers(model_origin(model, call),
                               model_origin(model, tally_call(scan, tally, *first - 1)))) {
            *first = i + 1;
            count += excerpt_count(scan->program->excerpt, call);
        }
        g_hash_table_insert(seen, key, GUINT_TO_POINTER(i + 1));
    }
    for (enum need need = 0; need < NEED_LIMIT; need++)
        tally->needs[need] *= count / MAX(tally->count, 1);
    tally->count = count;
}
