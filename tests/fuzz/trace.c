// The whole analysis of a trace, with every output.
#include <errno.h>
#include <jansson.h>
#include <sys/stat.h>

#include "analyzer/findings/compare.h"
#include "analyzer/findings/merge.h"
#include "analyzer/findings/summary.h"
#include "analyzer/findings/why.h"
#include "analyzer/output/output.h"
#include "tests/fuzz/fuzz.h"

// The analyzer looks at a file before it opens it, so no path that the fuzzer makes up is opened.
int __wrap_stat64(const char *path, struct stat *status);
int __wrap_stat64(G_GNUC_UNUSED const char *path, G_GNUC_UNUSED struct stat *status)
{
    errno = ENOENT;
    return -1;
}

struct capture {
    FILE *out;
    char *text;
    size_t size;
};

static FILE *begin(struct capture *capture)
{
    return capture->out = open_memstream(&capture->text, &capture->size);
}

// Whatever the trace held, an output is UTF-8 with no escape codes, and JSON is JSON.
static void check(struct capture *capture, bool is_json)
{
    g_assert_no_errno(fclose(capture->out));
    g_assert_true(g_utf8_validate_len(capture->text, capture->size, NULL));
    g_assert_null(strchr(capture->text, '\033'));
    if (is_json) {
        json_t *parsed = json_loadb(capture->text, capture->size, JSON_DECODE_INT_AS_REAL, NULL);
        g_assert_nonnull(parsed);
        json_decref(parsed);
    }
    free(capture->text);
}

static void write_format(const char *name, const struct report *report,
                         const struct analysis *analysis, const struct output_options *options)
{
    const struct output_format *format = output_format_named(name);
    struct capture capture;
    format->write(begin(&capture), report, analysis, options);
    check(&capture, !strcmp(format->extension, ".json") || !strcmp(format->extension, ".sarif"));
}

static void write_queries(const struct model *model, const struct output_options *options)
{
    struct capture capture;
    struct summary *summary = summary_new(model);
    output_summary_text(begin(&capture), summary, options);
    check(&capture, false);
    output_summary_json(begin(&capture), summary);
    check(&capture, true);
    summary_free(summary);

    struct why *why = why_new(model, "*", 0, NULL);
    if (!why)
        return;
    output_why_text(begin(&capture), why, options);
    check(&capture, false);
    output_why_json(begin(&capture), why);
    check(&capture, true);
    why_free(why);
}

static void write_job_and_diff(const struct report *report, const struct output_options *options)
{
    g_autoptr(GPtrArray) twice = g_ptr_array_new();
    g_ptr_array_add(twice, (void *)report);
    g_ptr_array_add(twice, (void *)report);
    struct report *merged = merge_reports(twice);
    write_format("text", merged, NULL, options);
    write_format("json", merged, NULL, options);

    struct capture capture;
    struct comparison *comparison = comparison_new(report, merged);
    output_diff_text(begin(&capture), comparison, options);
    check(&capture, false);
    output_diff_json(begin(&capture), comparison);
    check(&capture, true);
    comparison_free(comparison);
    report_free(merged);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct scope scopes[] = {{0}, {"measured"}, {0}, {.from = MS, .to = 400 * MS}};
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    // The header's pid changes nothing else, so it chooses the options.
    size_t pid = offsetof(struct trace_header, pid);
    unsigned choice = size > pid ? data[pid] : 0;
    struct analysis_options options = {{scopes[choice % G_N_ELEMENTS(scopes)]}};
    struct output_options output = {.utf8 = choice & 4, .stacks = choice & 8};

    g_autoptr(GError) error = NULL;
    struct analysis *analysis = analysis_run(fuzz_file(data, size), &options, &error);
    g_assert_true(!analysis != !error);
    if (!analysis)
        return 0;
    const struct report *report = analysis_report(analysis);
    // Writing takes longer than analysing, so each input gets a quarter of the outputs.
    g_autoptr(GBytes) input = g_bytes_new_static(data, size);
    unsigned turn = g_bytes_hash(input);
    for (const struct output_format *format = output_formats; format->name; format++)
        if (turn++ % 4 == 0)
            write_format(format->name, report, analysis, &output);
    if (turn++ % 4 == 0)
        write_queries(analysis_model(analysis), &output);
    if (turn % 4 == 0)
        write_job_and_diff(report, &output);
    analysis_free(analysis);
    return 0;
}
