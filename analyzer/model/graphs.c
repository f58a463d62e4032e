// Most launches of a graph are timed only as a whole. Each gets the nodes of the last launch of
// that graph whose nodes were timed, fitted into its own span.
#include <math.h>

#include "analyzer/base/heap.h"
#include "analyzer/model/building.h"

enum {
    // Timing the nodes widens each gap between them, by no more than this.
    MOST_WIDENING = 2000,
    // Beyond so many in all, a launch gets one node for each kernel and each kind of copy.
    MOST_SEPARATE_NODES = 8000000,
    LAUNCHES_COMPARED = 8,
};

// A time after the launch's start, and how much of it the tracer may have added.
struct offset {
    int64_t traced, widened;
};

struct node {
    struct operation operation;
    struct offset start, end;
};

struct pattern {
    GArray *nodes; // by start
    struct offset length;
    int64_t shortest; // of the first launches that borrow it
    uint32_t borrowers;
    uint32_t stream; // that it was launched on
};

// By call, for a launch that borrows its nodes.
struct loan {
    uint32_t lender; // a call, plus one
    bool is_untimed;
};

static struct pattern *pattern_new(const struct model *model, const struct call *launch)
{
    struct pattern *pattern = g_new0(struct pattern, 1);
    pattern->nodes = g_array_new(false, false, sizeof(struct node));
    pattern->stream = launch->stream;
    struct offset *length = &pattern->length;
    for (uint32_t i = 0; i < launch->operation_count; i++) {
        const struct operation *operation = &model->operations[launch->first_operation + i];
        int64_t start = operation->start - launch->gpu_start,
                end = operation->end - launch->gpu_start;
        length->widened += CLAMP(start - length->traced, 0, MOST_WIDENING);
        length->traced = MAX(length->traced, end);
        struct node node = {*operation, {start, length->widened}, {end, length->widened}};
        g_array_append_val(pattern->nodes, node);
    }
    return pattern;
}

static void pattern_free(void *pattern)
{
    g_array_unref(((struct pattern *)pattern)->nodes);
    g_free(pattern);
}

// Alike nodes become one. They run in turn, and keep their shares of the time in which any ran.
static void condense(struct pattern *pattern)
{
    struct node *nodes = (void *)pattern->nodes->data;
    g_autoptr(GHashTable) places = g_hash_table_new(pair_hash, NULL); // plus one
    int64_t sum = 0, busy = 0, until = 0;
    guint count = 0;
    for (guint i = 0; i < pattern->nodes->len; i++) {
        struct node node = nodes[i];
        int64_t duration = node.end.traced - node.start.traced;
        sum += duration;
        busy += MAX(node.end.traced - MAX(until, node.start.traced), 0);
        until = MAX(until, node.end.traced);
        void *key = GSIZE_TO_POINTER((gsize)node.operation.direction << 32 | node.operation.shape);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
        if (!place) {
            nodes[count] = (struct node){node.operation};
            g_hash_table_insert(places, key, GUINT_TO_POINTER(place = ++count));
        } else if (node.operation.shape == NONE) {
            nodes[place - 1].operation.size += node.operation.size;
        }
        nodes[place - 1].end.traced += duration;
    }
    g_array_set_size(pattern->nodes, count);
    double share = (double)busy / (double)MAX(sum, 1);
    int64_t gaps = MAX(count, 2) - 1, worked = 0;
    for (guint i = 0; i < count; i++) {
        int64_t duration = (int64_t)(share * (double)nodes[i].end.traced);
        nodes[i].start = (struct offset){worked + (pattern->length.traced - busy) / gaps * i,
                                         pattern->length.widened / gaps * i};
        nodes[i].end = (struct offset){nodes[i].start.traced + duration, nodes[i].start.widened};
        worked += duration;
    }
}

// What all its first borrowers took beyond the nodes' time went in nodes that have no records, such
// as host functions. A shorter span first takes back what tracing added to the gaps. Any other
// difference is spread evenly.
static int64_t fit(const struct pattern *pattern, const struct call *launch, struct offset at)
{
    double span = (double)(launch->gpu_end - launch->gpu_start),
           length = (double)MAX(pattern->length.traced, pattern->shortest),
           widened = (double)pattern->length.widened;
    double narrowing = widened > 0 ? CLAMP((length - span) / widened, 0, 1) : 0;
    double share =
        ((double)at.traced - narrowing * (double)at.widened) / MAX(length - narrowing * widened, 1);
    return launch->gpu_start + llround(span * CLAMP(share, 0, 1));
}

// `place` has the launch's index, its stream and that stream's channel.
static void put_nodes(struct operation *to, const struct pattern *pattern,
                      const struct call *launch, const struct operation *place)
{
    for (guint i = 0; i < pattern->nodes->len; i++, to++) {
        const struct node *node = &g_array_index(pattern->nodes, struct node, i);
        *to = node->operation;
        to->start = fit(pattern, launch, node->start);
        to->end = fit(pattern, launch, node->end);
        to->call = place->call;
        to->in_graph = false;
        to->is_estimated = true;
        if (to->stream == pattern->stream && to->stream != place->stream) {
            to->stream = place->stream;
            to->channel = place->channel;
        }
    }
}

// NULL if its nodes were timed. An untimed launch may have records of its copies too.
static const struct operation *whole_of(const struct model *model, const struct call *launch)
{
    for (uint32_t i = 0; i < launch->operation_count; i++)
        if (model->operations[launch->first_operation + i].is_estimated)
            return &model->operations[launch->first_operation + i];
    return NULL;
}

// Of an executable graph's launches whose nodes were timed; both are calls plus one.
struct history {
    uint32_t sound, last;
};

// The launches that follow a run of timed ones overwrite the times of its last.
static void follow_launch(const struct model *model, uint32_t index, struct history *history,
                          struct loan *loans)
{
    const struct operation *whole = whole_of(model, &model->calls[index]);
    const struct call *last = history->last ? &model->calls[history->last - 1] : NULL;
    if (last && whole && history->sound && last->operation_count)
        loans[history->last - 1] = (struct loan){history->sound, true};
    else if (last && !whole && !(last->marks & MARK_OUTSTANDING) &&
             (last->operation_count || !history->sound))
        history->sound = history->last;
    history->last = whole ? 0 : index + 1;
    if (whole)
        loans[index] = (struct loan){history->sound, whole->start == whole->end};
}

static struct loan *find_loans(const struct model *model)
{
    struct loan *loans = g_new0(struct loan, model->call_count);
    g_autoptr(GHashTable) histories = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        void *graph = GSIZE_TO_POINTER(model_arguments(model, call)->object);
        if (call->id == CALL_cuGraphInstantiate)
            g_hash_table_remove(histories, graph);
        if (call_role(call) != ROLE_GRAPH_LAUNCH || call->result || call->stream == NONE)
            continue;
        if (!g_hash_table_contains(histories, graph))
            g_hash_table_insert(histories, graph, g_new0(struct history, 1));
        follow_launch(model, i, g_hash_table_lookup(histories, graph), loans);
    }
    return loans;
}

static struct pattern *pattern_of(GHashTable *patterns, struct loan loan)
{
    return g_hash_table_lookup(patterns, GUINT_TO_POINTER(loan.lender));
}

// An untimed launch is taken to start as soon as its stream allows, and to be as quick as its like.
static void place_untimed(struct model *model, const struct loan *loans, GHashTable *patterns)
{
    g_autofree struct {
        int64_t free;
        struct call *untimed; // its last work, if that was
    } *streams = g_malloc0_n(model->stream_count, sizeof *streams);
    g_autoptr(GHashTable) events = g_hash_table_new(NULL, NULL); // to the time of the last record
    for (uint32_t i = 0; i < model->call_count; i++) {
        struct call *call = &model->calls[i];
        if (call->stream == NONE)
            continue;
        int64_t *free = &streams[call->stream].free;
        struct call **before = &streams[call->stream].untimed;
        void *event = GSIZE_TO_POINTER(model_arguments(model, call)->object);
        if (loans[i].lender && loans[i].is_untimed) {
            const struct pattern *pattern = pattern_of(patterns, loans[i]);
            int64_t span = pattern->borrowers ? pattern->shortest : pattern->length.traced;
            int64_t issue = model->launch_blocking ? MAX(call->end - span, call->start) : call->end;
            call->gpu_start = MAX(issue, *free);
            *free = call->gpu_end = call->gpu_start + span;
            *before = call;
        } else if (call->operation_count) {
            if (*before)
                (*before)->gpu_end =
                    CLAMP(call->gpu_start, (*before)->gpu_start, (*before)->gpu_end);
            *free = call->gpu_end;
            *before = NULL;
        } else if (call_role(call) == ROLE_EVENT_RECORD) {
            g_hash_table_insert(events, event, GSIZE_TO_POINTER(*free));
        } else if (call_role(call) == ROLE_STREAM_WAIT) {
            *free = MAX(*free, (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(events, event)));
        }
    }
}

static void expand(struct model *model, const struct loan *loans, GHashTable *patterns,
                   uint32_t total)
{
    struct operation *operations = g_new(struct operation, total), *next = operations;
    g_autofree uint32_t *channels = g_new0(uint32_t, model->stream_count); // plus one
    for (uint32_t i = 0; i < model->operation_count; i++) {
        struct operation from = model->operations[i];
        struct call *call = from.call == NONE ? NULL : &model->calls[from.call];
        bool is_first = call && (!i || model->operations[i - 1].call != from.call);
        if (is_first)
            call->first_operation = (uint32_t)(next - operations);
        if (!from.is_estimated && from.shape != NONE)
            channels[from.stream] = from.channel + 1U;
        if (!call || !loans[from.call].lender) {
            *next++ = from;
        } else if (is_first) {
            const struct pattern *pattern = pattern_of(patterns, loans[from.call]);
            from.stream = call->stream;
            if (channels[from.stream])
                from.channel = (uint16_t)(channels[from.stream] - 1);
            put_nodes(next, pattern, call, &from);
            next += pattern->nodes->len;
            call->operation_count = pattern->nodes->len;
            if (!call->operation_count)
                call->event = NONE;
            model->estimated_launches++;
        }
    }
    g_free(model->operations);
    model->operations = operations;
    model->operation_count = total;
}

bool build_graph_nodes(struct building *building, GError **error)
{
    struct model *model = building->model;
    if (!building->has_whole_graphs)
        return true;
    g_autofree struct loan *loans = find_loans(model);
    uint64_t separate = 0, total = model->operation_count;
    for (uint32_t i = 0; i < model->call_count; i++)
        separate += loans[i].lender ? model->calls[loans[i].lender - 1].operation_count : 0;
    model->has_condensed_graphs = separate > MOST_SEPARATE_NODES;

    g_autoptr(GHashTable) patterns = g_hash_table_new_full(NULL, NULL, NULL, pattern_free);
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *launch = &model->calls[i];
        if (!loans[i].lender)
            continue;
        struct pattern *pattern = pattern_of(patterns, loans[i]);
        if (!pattern) {
            pattern = pattern_new(model, &model->calls[loans[i].lender - 1]);
            if (model->has_condensed_graphs)
                condense(pattern);
            g_hash_table_insert(patterns, GUINT_TO_POINTER(loans[i].lender), pattern);
        }
        int64_t span = launch->gpu_end - launch->gpu_start;
        if (!loans[i].is_untimed && pattern->borrowers++ < LAUNCHES_COMPARED)
            pattern->shortest = pattern->borrowers == 1 ? span : MIN(pattern->shortest, span);
        total = total - launch->operation_count + pattern->nodes->len;
    }
    if (!building_has_room(building, total - MIN(total, model->operation_count), error))
        return false;
    place_untimed(model, loans, patterns);
    expand(model, loans, patterns, (uint32_t)total);
    return true;
}
