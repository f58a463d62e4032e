#include "analyzer/output/wording.h"

#include "analyzer/model/units.h"

// A range narrower than this share of its saving says nothing that "about" does not.
static const double WIDE_RANGE = 0.2;

const char *severity_name(enum severity severity)
{
    return severity == SEVERITY_WARNING ? "warning" : "note";
}

bool finding_calls_for_action(const struct finding *finding)
{
    return finding->cause != CAUSE_GPU_FULL;
}

char *phrase_subject(const struct report *report)
{
    GString *text = g_string_new(report->program ? report->program : "a program");
    if (report->processes > 1)
        g_string_append_printf(text, " (%s processes)", COUNT(report->processes));
    else if (report->rank)
        g_string_append_printf(text, " (rank %s, pid %u)", report->rank, report->pid);
    else
        g_string_append_printf(text, " (pid %u)", report->pid);
    if (report->device)
        g_string_append_printf(text, " on %s", report->device);
    if (report->scope)
        g_string_append_printf(text, ", %s", report->scope);
    return g_string_free(text, false);
}

char *phrase_activity(const struct report *report)
{
    if (report->host_only)
        return g_strdup_printf("%s of calls, seen from the host only",
                               DURATION(report->elapsed_ns));
    if (!report->gpu_busy_ns)
        return g_strdup_printf("no GPU work in %s", DURATION(report->elapsed_ns));
    return g_strdup_printf("%s of GPU work on %s stream%s, %s of it overlapped",
                           DURATION(report->gpu_busy_ns), COUNT(report->stream_count),
                           PLURAL(report->stream_count),
                           SHARE(report->overlapped_ns, report->gpu_busy_ns));
}

static bool is_wide(const struct saving *saving)
{
    return (double)saving->high - (double)saving->low > WIDE_RANGE * (double)saving->likely;
}

char *phrase_step(const struct report *report, const struct plan_step *step)
{
    int64_t before = report->untraced_ns, after = MAX(before - step->saving.likely, 1);
    double factor = (double)before / (double)after;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, factor < 1.5 ? "%.2f" : "%.1f", factor);
    if (!is_wide(&step->saving))
        return g_strdup_printf("about %s (%sx)", DURATION(after), digits);
    // A slower run can gain more than this one took.
    if (step->saving.high >= before)
        return g_strdup_printf("about %s (%sx; at most %s)", DURATION(after), digits,
                               DURATION(before - step->saving.low));
    return g_strdup_printf("about %s (%sx; between %s and %s)", DURATION(after), digits,
                           DURATION(before - step->saving.high),
                           DURATION(before - step->saving.low));
}

char *phrase_outlook(const struct report *report)
{
    unsigned fixes = 0, warnings = 0;
    for (guint i = 0; i < report->plan->len; i++)
        fixes += g_array_index(report->plan, struct plan_step, i).findings->len;
    if (fixes) {
        g_autofree char *result = phrase_step(
            report, &g_array_index(report->plan, struct plan_step, report->plan->len - 1));
        return g_strdup_printf("%u fix%s would take it from %s to %s", fixes,
                               fixes == 1 ? "" : "es", DURATION(report->untraced_ns), result);
    }
    for (guint i = 0; i < report->findings->len; i++)
        warnings += ((struct finding *)report->findings->pdata[i])->severity == SEVERITY_WARNING;
    if (warnings)
        return g_strdup_printf("%u warning%s in %s", warnings, PLURAL(warnings),
                               DURATION(report->elapsed_ns));
    return g_strdup_printf("No warnings in %s%s", DURATION(report->elapsed_ns),
                           report->fit_to_judge ? ""
                                                : ", but the trace lacks too much to rule any out");
}

char *phrase_ids(const GArray *ids)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < ids->len; i++) {
        const char *separator = i + 1 < ids->len ? ", " : " and ";
        g_string_append_printf(text, "%s%d", i ? separator : "", g_array_index(ids, int, i));
    }
    return g_string_free(text, false);
}

static void append_ids(GString *text, const char *words, const GArray *ids)
{
    g_autofree char *list = phrase_ids(ids);
    if (ids->len)
        g_string_append_printf(text, " %s %s", words, list);
}

char *phrase_saving(const struct report *report, const struct finding *finding)
{
    if (!finding->priced)
        return finding->cpu_ns ? g_strdup_printf("burns %s of CPU", DURATION(finding->cpu_ns))
                               : NULL;
    GString *text = g_string_new(finding->severity == SEVERITY_WARNING ? "saves" : "could save");
    g_string_append_printf(text, " %s (%s)", DURATION(finding->saving.likely),
                           SHARE(finding->saving.likely, report->untraced_ns));
    append_ids(text, "together with", finding->together_with);
    append_ids(text, "after", finding->after);
    return g_string_free(text, false);
}

char *phrase_range(const struct finding *finding)
{
    if (!finding->priced || !is_wide(&finding->saving))
        return NULL;
    return g_strdup_printf("The saving lies between %s and %s.", DURATION(finding->saving.low),
                           DURATION(finding->saving.high));
}

char *phrase_spread(const struct report *report, const struct finding *finding)
{
    if (report->processes <= 1)
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "In %s of %s processes", COUNT(finding->processes),
                    COUNT(report->processes));
    if (finding->priced && finding->processes > 1)
        g_string_append_printf(text, ", saving from %s to %s", DURATION(finding->least_saving_ns),
                               DURATION(finding->most_saving_ns));
    if (finding->most_affected)
        g_string_append_printf(text, " (%s%s)", finding->processes > 1 ? "most in " : "",
                               finding->most_affected);
    return g_string_free(g_string_append_c(text, '.'), false);
}

// A range that is the report's whole scope tells nothing about one finding.
char *phrase_context(const struct report *report, const struct finding *finding)
{
    g_autofree char *quoted = g_strconcat("\"", finding->range, "\"", NULL);
    GString *text = g_string_new(NULL);
    if (finding->library_call)
        g_string_append_printf(text, "through %s", finding->library_call);
    if (finding->range && !(report->scope && strstr(report->scope, quoted)))
        g_string_append_printf(text, "%sin NVTX range \"%s\"", text->len ? ", " : "",
                               finding->range);
    return g_string_free(text, !text->len);
}

char *phrase_fix(const struct finding *finding)
{
    const char *fix = finding->fix ? finding->fix : cause_types[finding->cause].fix;
    if (!finding_calls_for_action(finding))
        return g_strdup(fix);
    if (finding->needs_rebuild && finding->cure)
        return g_strdup_printf("%s (Needs a rebuild, or none with cctrace run --try %s.)", fix,
                               finding->cure);
    return g_strdup_printf("%s (%s)", fix,
                           finding->needs_rebuild ? "Needs a rebuild." : "No rebuild.");
}

char *phrase_trial(const struct report *report, const char *cures)
{
    return g_strdup_printf("cctrace run --try %s -- %s", cures,
                           report->command ? report->command : "PROGRAM");
}

char *phrase_explanation(const struct report *report, const struct finding *finding)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < finding->evidence->len; i++)
        g_string_append_printf(text, "%s ", (const char *)finding->evidence->pdata[i]);
    char *sentences[] = {phrase_range(finding), phrase_spread(report, finding)};
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++) {
        if (sentences[i])
            g_string_append_printf(text, "%s ", sentences[i]);
        g_free(sentences[i]);
    }
    g_autofree char *fix = phrase_fix(finding);
    g_string_append_printf(text, "Fix: %s", fix);
    if (finding->assumes)
        g_string_append_printf(text, " Assumes: %s", finding->assumes);
    return g_string_free(text, false);
}
