#include "analyzer/output/times.h"

#include "analyzer/model/units.h"

static void add(GArray *rows, int64_t ns, char *text)
{
    g_array_append_val(rows, ((struct time_row){ns, text}));
}

// Parts under half a percent are left out.
static void add_parts(GArray *rows, const GArray *parts, int64_t whole)
{
    for (guint i = 0; i < parts->len; i++) {
        const struct time_part *part = &g_array_index(parts, struct time_part, i);
        if (part->ns > whole / 200)
            add(rows, part->ns, g_strdup(part->name));
    }
}

static void fill_parts(GArray *rows, const struct report *report)
{
    add_parts(rows, report->parts, report->elapsed_ns);
}

static void fill_delays(GArray *rows, const struct report *report)
{
    add_parts(rows, report->delays, report->elapsed_ns);
}

static void fill_kernels(GArray *rows, const struct report *report)
{
    for (guint i = 0; i < report->top_kernels->len; i++) {
        const struct kernel_time *kernel =
            &g_array_index(report->top_kernels, struct kernel_time, i);
        add(rows, kernel->ns,
            g_strdup_printf("%s (%s run%s)", kernel->name, COUNT(kernel->count),
                            PLURAL(kernel->count)));
    }
}

static void fill_gaps(GArray *rows, const struct report *report)
{
    for (guint i = 0; i < report->host_gaps->len; i++) {
        const struct host_gap *gap = &g_array_index(report->host_gaps, struct host_gap, i);
        add(rows, gap->ns,
            g_strdup_printf("from %s to %s (%s time%s)", gap->after.description,
                            gap->before.description, COUNT(gap->count), PLURAL(gap->count)));
    }
}

const struct time_list time_lists[] = {
    {"where the time went", fill_parts},
    {"top kernels", fill_kernels},
    {"longest host gaps, with the GPU idle", fill_gaps},
    {"delays of issued work, summed over operations", fill_delays},
    {NULL},
};

static void clear_row(void *row)
{
    g_free(((struct time_row *)row)->text);
}

GArray *time_rows(const struct time_list *list, const struct report *report)
{
    GArray *rows = g_array_new(false, false, sizeof(struct time_row));
    g_array_set_clear_func(rows, clear_row);
    list->fill(rows, report);
    return rows;
}
