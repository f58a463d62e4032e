#include "analyzer/findings/report.h"

#include "analyzer/base/heap.h"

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
                              .loops = ARRAY_OF(struct loop_time),
                              .start_up = ARRAY_OF(struct time_part),
                              .rest = ARRAY_OF(struct time_part),
                              .picture = ARRAY_OF(struct picture_row),
                              .caveats = g_ptr_array_new()};
    g_array_set_clear_func(report->plan, clear_step);
    breakdown_init(&report->whole);
    breakdown_init(&report->steady);
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    GPtrArray *lists[] = {report->traces, report->verdict, report->findings, report->caveats};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    GArray *arrays[] = {report->plan, report->loops, report->start_up, report->rest,
                        report->picture};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    breakdown_clear(&report->whole);
    breakdown_clear(&report->steady);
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

const struct breakdown *report_focus(const struct report *report)
{
    return report->loop_count ? &report->steady : &report->whole;
}

const char *report_focus_name(const struct report *report)
{
    return !report->loop_count ? "the time" : report->loop_count == 1 ? "the loop" : "the loops";
}

int64_t report_focus_untraced(const struct report *report)
{
    return report->loop_count ? report->loops_untraced_ns : report->untraced_ns;
}

int64_t report_saving_in_focus(const struct report *report, struct saving saving)
{
    return report->loop_count ? MIN(saving.in_loops, report->loops_untraced_ns) : saving.likely;
}

struct saving report_saving_of_loops(const struct report *report, struct saving saving)
{
    int64_t likely = report_saving_in_focus(report, saving);
    double share = (double)likely / (double)MAX(saving.likely, 1);
    int64_t high = MIN((int64_t)(share * (double)saving.high),
                       report_focus_untraced(report) - saving.out_of_reach);
    return (struct saving){likely, MIN((int64_t)(share * (double)saving.low), likely),
                           MAX(high, likely), likely, saving.out_of_reach};
}

GArray *report_alike(const struct report *report, const struct finding *finding)
{
    GArray *ids = ARRAY_OF(int);
    for (guint i = 0; i < report->findings->len; i++) {
        const struct finding *other = report->findings->pdata[i];
        if (other->id == finding->id ||
            (finding->first_alike && other->first_alike == finding->first_alike))
            g_array_append_val(ids, other->id);
    }
    return ids;
}

struct saving report_whole_saving(const struct report *report)
{
    const GArray *plan = report->plan;
    return plan->len ? g_array_index(plan, struct plan_step, plan->len - 1).saving
                     : (struct saving){0};
}

char *host_code_describe(const struct host_code *code)
{
    const struct place *site = &code->site;
    if (g_strcmp0(code->name, site->function) != 0)
        return g_strdup_printf("%s at %s%s", code->name, site->description,
                               code->is_spread ? " and elsewhere" : "");
    g_autofree char *file = site->file ? g_path_get_basename(site->file) : NULL;
    return file ? g_strdup_printf("%s (%s:%u)", code->name, file, site->line)
                : g_strdup(code->name);
}

void breakdown_init(struct breakdown *breakdown)
{
    *breakdown = (struct breakdown){.parts = ARRAY_OF(struct time_part),
                                    .delays = ARRAY_OF(struct time_part),
                                    .top_kernels = ARRAY_OF(struct kernel_time),
                                    .top_copies = ARRAY_OF(struct copy_time),
                                    .host_functions = ARRAY_OF(struct host_code),
                                    .host_gaps = ARRAY_OF(struct host_gap)};
}

void breakdown_clear(struct breakdown *breakdown)
{
    GArray *arrays[] = {breakdown->parts,      breakdown->delays,    breakdown->top_kernels,
                        breakdown->top_copies, breakdown->host_gaps, breakdown->host_functions};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
}

static int compare_parts(const void *left, const void *right)
{
    return COMPARE(((const struct time_part *)right)->ns, ((const struct time_part *)left)->ns);
}

void time_parts_sort(GArray *parts)
{
    g_array_sort(parts, compare_parts);
}
