#include "analyzer/memory/sharing.h"

#include <string.h>

#include "analyzer/base/heap.h"
#include "analyzer/thresholds.h"
#include "trace/nsys.h"

enum {
    MAPPED_FLAG = 2,
};

static void forget_buffer_at(const struct model *model, GTree *buffers, uintptr_t address)
{
    GTreeNode *above = g_tree_upper_bound(buffers, (void *)address);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(buffers);
    if (node && address - (uintptr_t)g_tree_node_key(node) <
                    MAX(model_bytes(model, g_tree_node_value(node)), 1))
        g_tree_remove(buffers, g_tree_node_key(node));
}

static enum sharing sharing_of_pinned_memory(const struct model *model)
{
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
        // An import does not show which buffers are copied.
        if (!model_origin(model, call)->library &&
            (model->is_imported || model_bytes(model, call) <= LARGEST_FLAG_BYTES))
            sharing = SHARING_POSSIBLE;
    }
    return sharing;
}

uint8_t *sharing_find(const struct model *model, const struct accesses *accesses)
{
    uint8_t *sharing = g_new(uint8_t, model->call_count);
    // What was allocated before a window may be of any kind.
    enum sharing pinned = model->recorded_from ? SHARING_DECLARED : sharing_of_pinned_memory(model);
    g_autoptr(GHashTable) managed = g_hash_table_new(NULL, NULL); // address to size
    uint64_t bytes = 0;
    bool allocated = false, any_unknown = false;
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        const struct arguments *arguments = model_arguments(model, call);
        void *address = GSIZE_TO_POINTER(arguments->object), *size;
        if ((call_type(call)->traits & TRAIT_MANAGED) && !call->result) {
            g_hash_table_insert(managed, address, GSIZE_TO_POINTER(arguments->amount));
            bytes += arguments->amount;
            allocated = true;
        } else if (bytes && call_role(call) == ROLE_FREE &&
                   g_hash_table_steal_extended(managed, address, NULL, &size)) {
            bytes -= GPOINTER_TO_SIZE(size);
        }
        any_unknown |= call_gives_work(call) && !accesses_know(accesses, call);
        sharing[i] = model->observation_count && !any_unknown ? SHARING_NONE
                     : bytes > LARGEST_FLAG_BYTES             ? SHARING_DECLARED
                                                  : MAX(pinned, bytes ? SHARING_POSSIBLE : 0);
        any_unknown &= call->wait != WAIT_CONTEXT;
    }
    // Only copies showed it, so it is a __managed__ variable of any size. An import has no sizes.
    if ((model->uses_managed_memory && (!allocated || model->is_imported)) ||
        model_fact(model, TRACE_FACT_UNSEEN_SET_UP))
        memset(sharing, SHARING_DECLARED, model->call_count);
    return sharing;
}
