#include "analyzer/findings/report.h"

#define ARRAY_OF(type) g_array_new(false, true, sizeof(type))

static void free_finding(void *data)
{
    struct finding *finding = data;
    g_array_unref(finding->related);
    g_array_unref(finding->stack);
    g_array_unref(finding->together_with);
    g_array_unref(finding->after);
    g_ptr_array_unref(finding->evidence);
    g_free(finding);
}

static void clear_step(void *step)
{
    g_array_unref(((struct plan_step *)step)->findings);
}

struct report *report_new(void)
{
    struct report *report = g_new(struct report, 1);
    *report = (struct report){.strings = g_string_chunk_new(4096),
                              .traces = g_ptr_array_new(),
                              .processes = 1,
                              .verdict = g_ptr_array_new(),
                              .findings = g_ptr_array_new_with_free_func(free_finding),
                              .plan = ARRAY_OF(struct plan_step),
                              .parts = ARRAY_OF(struct time_part),
                              .delays = ARRAY_OF(struct time_part),
                              .top_kernels = ARRAY_OF(struct kernel_time),
                              .host_gaps = ARRAY_OF(struct host_gap),
                              .picture = ARRAY_OF(struct picture_row),
                              .caveats = g_ptr_array_new()};
    g_array_set_clear_func(report->plan, clear_step);
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    GPtrArray *lists[] = {report->traces, report->verdict, report->findings, report->caveats};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    GArray *arrays[] = {report->plan,        report->parts,     report->delays,
                        report->top_kernels, report->host_gaps, report->picture};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_string_chunk_free(report->strings);
    g_free(report);
}

const char *report_keep(struct report *report, const char *text)
{
    return text ? g_string_chunk_insert_const(report->strings, text) : NULL;
}

const char *report_format(struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return report_keep(report, text);
}

struct finding *report_add_finding(struct report *report)
{
    struct finding *finding = g_new(struct finding, 1);
    *finding = (struct finding){.id = (int)report->findings->len + 1,
                                .related = ARRAY_OF(struct related),
                                .stack = ARRAY_OF(struct place),
                                .together_with = ARRAY_OF(int),
                                .after = ARRAY_OF(int),
                                .evidence = g_ptr_array_new(),
                                .processes = 1};
    g_ptr_array_add(report->findings, finding);
    return finding;
}

struct plan_step *report_add_step(struct report *report)
{
    struct plan_step step = {.findings = ARRAY_OF(int)};
    g_array_append_val(report->plan, step);
    return &g_array_index(report->plan, struct plan_step, report->plan->len - 1);
}
