#include "analyzer/output/phases.h"

#include "analyzer/base/heap.h"
#include "analyzer/thresholds.h"

enum {
    MOST_LOOPS_SHOWN = 4
};

static void add_row(GArray *rows, const char *label, int64_t ns, GString *text)
{
    g_array_append_val(rows, ((struct phase_row){label, ns, g_string_free(text, false)}));
}

static GString *list_parts(const GArray *parts)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < parts->len; i++) {
        const struct time_part *part = &g_array_index(parts, struct time_part, i);
        g_string_append_printf(text, "%s%s %s", i ? ", " : "", part->name, DURATION(part->ns));
    }
    return text;
}

static void add_start_up(GArray *rows, const struct report *report)
{
    bool matters = (double)report->start_up_ns >= LISTED_SHARE * (double)report->elapsed_ns;
    GString *text = matters ? list_parts(report->start_up) : g_string_new(NULL);
    if (report->before_start_up_ns >= LEAST_ONE_OFF_SAVING)
        g_string_append_printf(text, "%snot counting the %s before the first GPU work",
                               text->len ? "; " : "", DURATION(report->before_start_up_ns));
    if (matters || text->len)
        add_row(rows, "start-up", report->start_up_ns, text);
    else
        g_string_free(text, true);
}

static void add_loop(GArray *rows, const struct report *report, const struct loop_time *loop,
                     const char *label)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s x %s in %s", COUNT(loop->iterations),
                    DURATION(loop->elapsed_ns / MAX(loop->iterations, 1)), loop->name);
    if (loop->threads > 1)
        g_string_append_printf(text, ", on %s threads", COUNT(loop->threads));
    if (loop->period)
        g_string_append_printf(text, ", with extra calls every %s iterations", COUNT(loop->period));
    if (loop->role <= LOOP_OTHER && !report->host_only)
        g_string_append_printf(text, "; kernels ran %s of it",
                               SHARE(loop->kernels_ns, loop->elapsed_ns));
    const struct host_code *code = &loop->host_code;
    if (code->name && (double)code->ns >= NOTABLE_SHARE * (double)loop->elapsed_ns) {
        g_autofree char *name = host_code_describe(code);
        g_string_append_printf(text, ", and the GPU waited %s for %s",
                               SHARE(code->ns, loop->elapsed_ns), name);
    }
    add_row(rows, label, loop->elapsed_ns, text);
}

// The longest of its kind that lies in a loop, if it has lines to tell it by.
static void add_companion(GArray *rows, const struct report *report, const struct loop_time *loop,
                          enum loop_role role, const char *label)
{
    for (guint i = 0; i < report->loops->len; i++) {
        const struct loop_time *other = &g_array_index(report->loops, struct loop_time, i);
        if (other->role == role && other->site.file &&
            other->start_ns < loop->start_ns + loop->elapsed_ns &&
            other->start_ns + other->elapsed_ns > loop->start_ns) {
            add_loop(rows, report, other, label);
            return;
        }
    }
}

static void clear_row(void *row)
{
    g_free(((struct phase_row *)row)->text);
}

GArray *phase_rows(const struct report *report)
{
    GArray *rows = g_array_new(false, false, sizeof(struct phase_row));
    g_array_set_clear_func(rows, clear_row);
    if (!report->loop_count)
        return rows;
    struct keyed shown[MOST_LOOPS_SHOWN];
    size_t count = 0;
    for (guint i = 0; i < report->loops->len && count < MOST_LOOPS_SHOWN; i++)
        if (g_array_index(report->loops, struct loop_time, i).role <= LOOP_OTHER)
            shown[count++] =
                (struct keyed){g_array_index(report->loops, struct loop_time, i).start_ns, i};
    keyed_sort(shown, count);
    add_start_up(rows, report);
    int64_t rest = report->elapsed_ns - report->start_up_ns;
    for (size_t i = 0; i < count; i++) {
        const struct loop_time *loop =
            &g_array_index(report->loops, struct loop_time, shown[i].index);
        add_loop(rows, report, loop, loop->role == LOOP_MAIN ? "main loop" : "other loop");
        if (loop->role == LOOP_MAIN) {
            add_companion(rows, report, loop, LOOP_NESTED, "  within it");
            add_companion(rows, report, loop, LOOP_BESIDE, "  beside it");
        }
        rest -= loop->elapsed_ns;
    }
    if ((double)rest >= LISTED_SHARE * (double)report->elapsed_ns)
        add_row(rows, "the rest", rest, list_parts(report->rest));
    return rows;
}
