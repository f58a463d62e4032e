#include "analyzer/findings/alike.h"

#include "analyzer/base/heap.h"
#include "analyzer/thresholds.h"

enum {
    SMALL_GROUP = 8, // each of whose members there is time to try
    MOST_TRIED = 32
};

// All that its fix and its condition depend on.
static GBytes *likeness_of(const struct model *model, const struct proposal *proposal)
{
    const struct call *call = &model->calls[proposal->tally.heaviest];
    const char *library = model_origin(model, call)->library;
    const uintptr_t values[] = {proposal->cause,
                                proposal->certainty,
                                proposal->first_copier ? NEED_NONE : tally_need(&proposal->tally),
                                (uintptr_t)library,
                                library ? 0 : call->id,
                                proposal->first_copier ? (uintptr_t)proposal->first_copier
                                : library              ? 0
                                                       : call->direction,
                                proposal->stands_alone && !proposal->has_likes ? (uintptr_t)proposal
                                                                               : 0};
    GByteArray *key = g_byte_array_append(g_byte_array_new(), (const void *)values, sizeof values);
    g_byte_array_append(key, (const void *)proposal->remedies->pdata,
                        proposal->remedies->len * sizeof(void *));
    return g_byte_array_free_to_bytes(key);
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE((*(struct proposal *const *)right)->weight,
                   (*(struct proposal *const *)left)->weight);
}

GPtrArray *alike_groups(const struct model *model, const GPtrArray *proposals)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_likeness =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (guint i = 0; i < proposals->len; i++) {
        g_autoptr(GBytes) likeness = likeness_of(model, proposals->pdata[i]);
        GPtrArray *group = g_hash_table_lookup(by_likeness, likeness);
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_likeness, g_steal_pointer(&likeness), group);
        }
        g_ptr_array_add(group, proposals->pdata[i]);
    }
    for (guint i = 0; i < groups->len; i++)
        g_ptr_array_sort(groups->pdata[i], compare_weights);
    return groups;
}

static const struct proposal *member(const GPtrArray *group, guint i)
{
    return group->pdata[i];
}

void alike_add_edits(GArray *edits, const GPtrArray *group, guint first, guint end)
{
    for (guint i = first; i < end; i++)
        g_array_append_vals(edits, member(group, i)->edits->data, member(group, i)->edits->len);
}

// What some members add to these edits, and to the rest of their group if `with_rest`.
static int64_t gain_of(const struct pruning *pruning, const GArray *base, bool with_rest,
                       const GPtrArray *group, guint first, guint end)
{
    g_autoptr(GArray) edits = g_array_copy((GArray *)base);
    alike_add_edits(edits, group, 0, with_rest ? first : 0);
    alike_add_edits(edits, group, with_rest ? end : group->len, group->len);
    g_autoptr(GArray) with = g_array_copy(edits);
    alike_add_edits(with, group, first, end);
    replay_prepare_pair(pruning->replay, edits, with);
    return replay_saving(pruning->replay, with, SCENARIO_LIKELY) -
           replay_saving(pruning->replay, edits, SCENARIO_LIKELY);
}

// A site may gain nothing until the others are fixed, or nothing more once they are.
static bool are_worth(const struct pruning *pruning, const GPtrArray *group, guint first, guint end,
                      int64_t least)
{
    return gain_of(pruning, pruning->given, false, group, first, end) >= least ||
           gain_of(pruning, pruning->given, true, group, first, end) >= least ||
           gain_of(pruning, pruning->others, true, group, first, end) >= least;
}

static void drop_from(GPtrArray *group, guint first, GPtrArray *dropped)
{
    for (guint i = first; i < group->len; i++)
        g_ptr_array_add(dropped, group->pdata[i]);
    g_ptr_array_set_size(group, (gint)first);
}

// The lesser sites stay or go together, so that noise cannot choose among equals.
guint alike_prune(const struct pruning *pruning, GPtrArray *group, GPtrArray *dropped)
{
    if (group->len == 1)
        return 1;
    guint major = 0;
    for (guint i = 0; i < MIN(group->len, MOST_TRIED) && (i == major || group->len <= SMALL_GROUP);
         i++)
        if (are_worth(pruning, group, i, i + 1, pruning->threshold))
            g_ptr_array_insert(group, (gint)major++, g_ptr_array_steal_index(group, i));
    if (major == group->len)
        return major;
    if (major && !are_worth(pruning, group, major, group->len, pruning->threshold)) {
        drop_from(group, major, dropped);
        return major;
    }
    guint idle = group->len;
    while (idle > major + 1 && (double)member(group, idle - 1)->weight <
                                   IDLE_SITE_WEIGHT * (double)member(group, major)->weight)
        idle--;
    if (idle < group->len && !are_worth(pruning, group, idle, group->len, pruning->threshold / 2))
        drop_from(group, idle, dropped);
    return major;
}
