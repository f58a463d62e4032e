// Chooses the time to analyse.
#include <string.h>

#include "analyzer/base/error.h"
#include "analyzer/base/units.h"
#include "analyzer/model/building.h"
#include "analyzer/thresholds.h"

enum {
    MOST_NAMES_OFFERED = 8
};

static void add_window(GArray *windows, const struct scope *scope, struct interval window)
{
    window.start = MAX(window.start, scope->from);
    if (scope->to && scope->to < window.end)
        window = (struct interval){window.start, scope->to, NONE};
    struct interval *last =
        windows->len ? &g_array_index(windows, struct interval, windows->len - 1) : NULL;
    if (window.end <= window.start || (last && window.end <= last->end))
        return;
    if (last && window.start <= last->end)
        *last = (struct interval){last->start, window.end, window.thread};
    else
        g_array_append_val(windows, window);
}

// The first call on a context creates it, which takes longer than most programs' work.
static bool starts_context(const struct model *model, uint32_t index)
{
    return !index && model->call_count > 1 &&
           model->calls[0].end - model->calls[0].start > LEAST_CONTEXT_CREATION;
}

// From the first GPU work to the last: starting CUDA and leaving it are not the program's to fix.
static struct interval working_time(const struct model *model)
{
    struct interval span = {INT64_MAX, 0, NONE};
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        if (call->marks & MARK_WORK) {
            span.start = MIN(span.start, starts_context(model, i) ? call->end : call->start);
            span.end = MAX(span.end, MAX(call->end, call->gpu_end));
        } else if (model_waited(model, call) && call_role(call) != ROLE_CONTEXT_DESTROY) {
            span.end = MAX(span.end, call->end);
        }
    }
    for (uint32_t i = 0; i < model->load_count; i++)
        if (model->loads[i].kind == TRACE_OVERHEAD_JIT && model->loads[i].call != NONE)
            span.start = MIN(span.start, model->calls[model->loads[i].call].start);
    return span;
}

static void add_profiled_windows(const struct model *model, GArray *windows,
                                 const struct scope *scope)
{
    int64_t start = -1;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++) {
        if (call_role(call) == ROLE_PROFILER_START && start < 0)
            start = call->end;
        if (call_role(call) == ROLE_PROFILER_STOP && start >= 0) {
            add_window(windows, scope, (struct interval){start, call->start, call->thread});
            start = -1;
        }
    }
    if (start >= 0)
        add_window(windows, scope, (struct interval){start, working_time(model).end, NONE});
}

static bool refuse_range(const struct model *model, const char *name, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; i < model->range_count && g_hash_table_size(seen) < MOST_NAMES_OFFERED;
         i++)
        if (g_hash_table_add(seen, (void *)model->ranges[i].name))
            g_string_append_printf(names, "%s\"%.60s\"", names->len ? ", " : "",
                                   model->ranges[i].name);
    return error_set(error, "%s: no NVTX range is named \"%s\"; the trace has %s", model->path,
                     name, names->len ? names->str : "none");
}

static void mark_calls(struct model *model)
{
    for (uint32_t i = 0; i < model->call_count; i++) {
        struct call *call = &model->calls[i];
        model->threads[call->thread].last_call = i;
        if (model_in_scope(model, call->start, call->start + 1)) {
            call->marks |= MARK_IN_SCOPE;
            model->threads[call->thread].analysed_calls++;
        }
    }
}

bool build_scope(struct model *model, const struct scope *scope, GError **error)
{
    GArray *windows = g_array_new(false, false, sizeof(struct interval));
    // Of a window, only the time in which all the GPU's work is known.
    struct scope known = {.from = MAX(scope->from, model->backlog_end), .to = scope->to};
    if (model->recorded_until < (scope->to ? scope->to : INT64_MAX))
        known.to = model->recorded_until;
    bool profiled = model_fact(model, TRACE_FACT_CAPTURE), named = false;
    for (uint32_t i = 0; scope->range && i < model->range_count; i++) {
        const struct range *range = &model->ranges[i];
        if (!strcmp(range->name, scope->range)) {
            named = true;
            add_window(windows, &known,
                       (struct interval){range->start, range->end, range->end_thread});
        }
    }
    if (!scope->range && profiled)
        add_profiled_windows(model, windows, scope);
    else if (!scope->range)
        add_window(windows, &known, working_time(model));
    TAKE_ARRAY(model, window, windows);
    model->explicit_scope = scope->range || scope->from || scope->to || profiled;

    if (scope->range && !named)
        return refuse_range(model, scope->range, error);
    if (!model->window_count && (scope->from || scope->to)) {
        struct interval work = working_time(model);
        return error_set(error, "%s: nothing to analyse in that time; GPU work ran from %s to %s",
                         model->path, DURATION(MIN(work.start, work.end)), DURATION(work.end));
    }
    for (uint32_t i = 0; i < model->window_count; i++) {
        model->windows[i].earlier = model->elapsed;
        model->elapsed += model->windows[i].end - model->windows[i].start;
    }
    mark_calls(model);
    return true;
}
