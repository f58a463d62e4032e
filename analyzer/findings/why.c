#include "analyzer/findings/why.h"

#include "analyzer/findings/summary.h"
#include "analyzer/symbols/error.h"

enum {
    MAX_LINKS = 16,
    MAX_NAMES_LISTED = 8,
    NOTABLE_HOST_CODE_NS = 50 * US,
};

// Only the best kind of match counts, so that "step" can be told from "step2".
enum match {
    MATCH_NONE,
    MATCH_MANGLED,
    MATCH_PART,
    MATCH_WHOLE
};

static bool fits(const char *around, const char *pattern, const char *name)
{
    g_autofree char *glob = g_strconcat(around, pattern, around, NULL);
    g_autofree char *valid_glob = g_utf8_make_valid(glob, -1),
                    *valid_name = g_utf8_make_valid(name, -1);
    g_autofree char *folded_glob = g_utf8_casefold(valid_glob, -1),
                    *folded_name = g_utf8_casefold(valid_name, -1);
    return g_pattern_match_simple(folded_glob, folded_name);
}

static enum match match_of(const struct model *model, const struct operation *operation,
                           const char *pattern)
{
    const char *name = model_operation_name(model, operation);
    if (fits("", pattern, name))
        return MATCH_WHOLE;
    if (fits("*", pattern, name))
        return MATCH_PART;
    return operation->shape != NONE && fits("*", pattern, model->shapes[operation->shape].mangled)
               ? MATCH_MANGLED
               : MATCH_NONE;
}

static void refuse_pattern(const struct model *model, const char *pattern, GError **error)
{
    struct summary *summary = summary_new(model);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < MIN(summary->kernels->len, MAX_NAMES_LISTED); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "its kernels are ",
                               g_array_index(summary->kernels, struct kernel_total, i).name);
    if (summary->kernels->len > MAX_NAMES_LISTED)
        g_string_append(names, " and more, which `cctrace summary` lists");
    if (!names->len)
        g_string_append(names, model->has_gpu_records ? "no kernel ran" : "it has no GPU records");
    error_set(error, "%s: nothing matches '%s'; %s", model->path, pattern, names->str);
    summary_free(summary);
}

struct run {
    const struct operation *operation;
    int64_t held; // its stream's idle time before it, or its time queued if other work held it
};

static GArray *find_runs(const struct model *model, const char *pattern)
{
    GArray *runs = g_array_new(false, false, sizeof(struct run));
    g_autoptr(GHashTable) matches = g_hash_table_new(NULL, NULL);
    g_autofree int64_t *busy_until = g_new0(int64_t, model->stream_count);
    int64_t first_start = -1;
    enum match best = MATCH_MANGLED;
    for (uint32_t i = 0; i < model->operation_count; i++) {
        const struct operation *operation = &model->operations[model->operations_by_start[i]];
        if (!summary_covers(model, operation->start, operation->end))
            continue;
        if (first_start < 0)
            first_start = model->window_count ? model->windows[0].start : operation->start;
        struct run run = {operation};
        if (operation->stream != NONE) {
            run.held = operation->start - MAX(busy_until[operation->stream], first_start);
            busy_until[operation->stream] = operation->end;
        }
        if (operation->call != NONE && model->calls[operation->call].reason != REASON_OWN_STREAM)
            run.held =
                MAX(run.held, operation->start - call_issue_time(&model->calls[operation->call]));

        if (!model_in_scope(model, operation->start, operation->end))
            run.held = INT64_MIN; // start-up is explained only when asked for

        const void *key = operation->shape != NONE ? (const void *)&model->shapes[operation->shape]
                                                   : model_operation_name(model, operation);
        void *known;
        if (!g_hash_table_lookup_extended(matches, key, NULL, &known)) {
            known = GINT_TO_POINTER(match_of(model, operation, pattern));
            g_hash_table_insert(matches, (void *)key, known);
        }
        enum match match = GPOINTER_TO_INT(known);
        if (match > best)
            g_array_set_size(runs, 0);
        if (match >= best) {
            best = match;
            g_array_append_val(runs, run);
        }
    }
    return runs;
}

static bool is_like(const struct model *model, const struct link *a, const struct link *b)
{
    return a->kind == b->kind && a->call->source == b->call->source && a->call->id == b->call->id &&
           a->call->reason == b->call->reason &&
           strcmp(model_work_name(model, a->call), model_work_name(model, b->call)) == 0;
}

// False once the chain has said enough.
static bool add_work(struct why *why, struct link link)
{
    for (guint i = 0; i < why->links->len; i++)
        if (link.call->reason != REASON_OWN_STREAM &&
            is_like(why->model, &g_array_index(why->links, struct link, i), &link))
            why->end = CHAIN_REPEATS;
    g_array_append_val(why->links, link);
    if (why->end == CHAIN_COMPLETE && why->links->len >= MAX_LINKS)
        why->end = CHAIN_GOES_ON;
    return why->end == CHAIN_COMPLETE;
}

// Goes back along the issuing thread to the wait that last held it. Gives the work that ended that
// wait, or NULL.
static const struct call *follow_thread(struct why *why, const struct call *issuer)
{
    const struct model *model = why->model;
    struct link code = {LINK_HOST_CODE, issuer, issuer->start, issuer->start};
    const struct call *wait = NULL;
    for (const struct call *call = issuer; !wait && call-- > model->calls;) {
        if (call->thread != issuer->thread)
            continue;
        if (call->awaited != NONE && model_waited(model, call) > 0)
            wait = call;
        code.start = wait ? call->end : call->start;
        code.passed += !wait;
    }
    if (!wait || code.end - code.start >= NOTABLE_HOST_CODE_NS)
        g_array_append_val(why->links, code);
    if (!wait)
        return NULL;
    g_array_append_val(why->links, ((struct link){LINK_HOST_WAIT, wait, wait->start, wait->end}));
    return &model->calls[wait->awaited];
}

static void follow(struct why *why, const struct call *call)
{
    const struct model *model = why->model;
    while (call) {
        struct link link = {LINK_WORK, call, call->gpu_start, call->gpu_end};
        const struct call *next = call->blocker == NONE ? NULL : &model->calls[call->blocker];
        // A queue on one stream is one reason, however long.
        while (call->reason == REASON_OWN_STREAM && next && next->reason == REASON_OWN_STREAM &&
               next->blocker < (uint32_t)(next - model->calls)) {
            link.passed += next->operation_count > 0;
            next = &model->calls[next->blocker];
        }
        if (!add_work(why, link))
            return;
        call = call->reason == REASON_NOT_ISSUED ? follow_thread(why, call) : next;
    }
}

struct why *why_new(const struct model *model, const char *pattern, uint64_t number, GError **error)
{
    g_autoptr(GArray) found = find_runs(model, pattern);
    const struct run *runs = (const struct run *)found->data;
    if (!found->len) {
        refuse_pattern(model, pattern, error);
        return NULL;
    }
    if (number > found->len) {
        error_set(error, "%s: '%s' has no run number %" G_GUINT64_FORMAT "; the last is %u",
                  model->path, pattern, number, found->len);
        return NULL;
    }
    struct why *why = g_new(struct why, 1);
    *why = (struct why){.model = model,
                        .number = MAX(number, 1),
                        .matches = found->len,
                        .links = g_array_new(false, false, sizeof(struct link))};
    for (guint i = 0; i < found->len; i++) {
        uint32_t call = runs[i].operation->call;
        why->by_reason[call == NONE ? REASON_UNEXPLAINED : model->calls[call].reason]++;
        if (!number && runs[i].held > runs[why->number - 1].held)
            why->number = i + 1;
    }
    why->operation = runs[why->number - 1].operation;
    if (why->operation->call != NONE)
        follow(why, &model->calls[why->operation->call]);
    return why;
}

void why_free(struct why *why)
{
    if (why)
        g_array_unref(why->links);
    g_free(why);
}
