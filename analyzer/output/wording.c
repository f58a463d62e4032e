#include "analyzer/output/wording.h"

#include "analyzer/base/units.h"
#include "analyzer/findings/compare.h"
#include "analyzer/thresholds.h"

enum {
    LEAST_ID_RANGE = 4,
    MOST_ALIKE_NAMED = 40
};

const char *severity_name(enum severity severity)
{
    return severity == SEVERITY_WARNING ? "warning" : "note";
}

const char *phrase_basis(const struct finding *finding)
{
    return g_strcmp0(finding->data.basis, "observed") ? "Presumed:" : "Observed:";
}

// A spinning core is in most reports, and freeing it gains no time.
bool finding_calls_for_action(const struct finding *finding)
{
    return !cause_types[finding->cause]->has_no_fix && !finding->cpu_ns;
}

static const struct finding *finding_with_id(const struct report *report, const GArray *ids,
                                             guint i)
{
    return report->findings->pdata[g_array_index(ids, int, i) - 1];
}

bool shown_init(struct shown *shown, const struct report *report, const struct finding *finding)
{
    *shown = (struct shown){0};
    if (!finding_leads_its_kind(finding))
        return false;
    *shown = (struct shown){*finding, report_alike(report, finding)};
    shown->finding.saving = finding->first_alike ? finding->alike_saving : finding->saving;
    GArray *others = shown->finding.together_with = g_array_new(false, false, sizeof(int));
    for (guint i = 0; i < finding->together_with->len; i++)
        if (!finding->first_alike ||
            finding_with_id(report, finding->together_with, i)->first_alike != finding->id)
            g_array_append_val(others, g_array_index(finding->together_with, int, i));
    return true;
}

void shown_clear(struct shown *shown)
{
    g_clear_pointer(&shown->ids, g_array_unref);
    g_clear_pointer(&shown->finding.together_with, g_array_unref);
}

char *phrase_title(const struct shown *shown)
{
    guint others = shown->ids->len - 1;
    return others ? g_strdup_printf("%s, here and at %u more place%s", shown->finding.title, others,
                                    PLURAL(others))
                  : g_strdup(shown->finding.title);
}

char *phrase_program(const char *program, const char *script)
{
    if (!script || *script == '<')
        return g_strdup(program ? program : "a program");
    // A package's main module is known by its folder.
    g_autofree char *path =
        g_str_has_suffix(script, "/__main__.py") ? g_path_get_dirname(script) : g_strdup(script);
    return g_path_get_basename(path);
}

char *phrase_subject(const struct report *report)
{
    g_autofree char *program = phrase_program(report->program, report->script);
    GString *text = g_string_new(program);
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
    if (!report->whole.gpu_busy_ns)
        return g_strdup_printf("no GPU work in %s", DURATION(report->elapsed_ns));
    return g_strdup_printf("%s of GPU work on %s stream%s, %s of it overlapped",
                           DURATION(report->whole.gpu_busy_ns), COUNT(report->whole.stream_count),
                           PLURAL(report->whole.stream_count),
                           SHARE(report->whole.overlapped_ns, report->whole.gpu_busy_ns));
}

static bool is_wide(const struct saving *saving)
{
    return (double)saving->high - (double)saving->low > WIDE_RANGE * (double)saving->likely;
}

// "about 32 ms (4.0x)"
static char *phrase_result(int64_t before, struct saving saving)
{
    int64_t after = MAX(before - saving.likely, 1);
    double factor = (double)before / (double)after;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, factor < 1.5 ? "%.2f" : "%.1f", factor);
    if (!is_wide(&saving))
        return g_strdup_printf("about %s (%sx)", DURATION(after), digits);
    // Where the fix leaves the GPU next to nothing to do, the range has no lower end worth giving.
    if (before - saving.high < US)
        return g_strdup_printf("about %s (%sx; at most %s)", DURATION(after), digits,
                               DURATION(before - saving.low));
    return g_strdup_printf("about %s (%sx; between %s and %s)", DURATION(after), digits,
                           DURATION(before - saving.high), DURATION(before - saving.low));
}

// An iteration, or where several loops follow each other, all of them.
static int64_t per_unit(const struct report *report, int64_t ns)
{
    return report->loop_count == 1 ? per_iteration(report, ns) : ns;
}

static char *phrase_loop_result(const struct report *report, struct saving saving)
{
    saving = report_saving_of_loops(report, saving);
    return phrase_result(per_unit(report, report->loops_untraced_ns),
                         (struct saving){per_unit(report, saving.likely),
                                         per_unit(report, saving.low),
                                         per_unit(report, saving.high)});
}

char *phrase_step(const struct report *report, const struct plan_step *step)
{
    if (!report->loop_count || !step->saving.in_loops)
        return phrase_result(report->untraced_ns, step->saving);
    g_autofree char *loops = phrase_loop_result(report, step->saving);
    return g_strdup_printf("%s for %s, and %s in all", loops,
                           report->loop_count == 1 ? "an iteration" : "the loops",
                           DURATION(report->untraced_ns - step->saving.likely));
}

static char *phrase_gain(const struct report *report, unsigned fixes)
{
    struct saving saving = report_whole_saving(report);
    const char *plural = fixes == 1 ? "" : "es", *run = report->scope ? "all of it" : "the run";
    if (!report->loop_count || !saving.in_loops) {
        g_autofree char *result = phrase_result(report->untraced_ns, saving);
        return g_strdup_printf("%u fix%s would take %s from %s to %s", fixes, plural,
                               report->loop_count ? run : "it", DURATION(report->untraced_ns),
                               result);
    }
    g_autofree char *result = phrase_loop_result(report, saving);
    int64_t added = report->steady.elapsed_ns - report->loops_untraced_ns;
    const char *before = DURATION(report->untraced_ns),
               *after = DURATION(MAX(report->untraced_ns - saving.likely, 1));
    bool adds_nothing =
        report->loop_count > 1 && g_str_equal(before, DURATION(report->loops_untraced_ns));
    g_autofree char *in_all = adds_nothing ? g_strdup("")
                              : g_str_equal(before, after)
                                  ? g_strdup_printf(", and %s off %s", DURATION(saving.likely), run)
                                  : g_strdup_printf(", and %s from %s to %s", run, before, after);
    return g_strdup_printf(
        "%u fix%s would take %s from %s%s to %s%s", fixes, plural,
        report->loop_count == 1 ? "an iteration" : "the loops",
        DURATION(per_unit(report, report->loops_untraced_ns)),
        (double)added >= MOST_REPLAY_ERROR * (double)report->loops_untraced_ns ? " untraced" : "",
        result, in_all);
}

char *phrase_outlook(const struct report *report)
{
    unsigned fixes = 0, warnings = 0;
    for (guint i = 0; i < report->plan->len; i++) {
        const GArray *ids = g_array_index(report->plan, struct plan_step, i).findings;
        for (guint j = 0; j < ids->len; j++)
            fixes += finding_leads_its_kind(finding_with_id(report, ids, j));
    }
    if (fixes)
        return phrase_gain(report, fixes);
    for (guint i = 0; i < report->findings->len; i++) {
        const struct finding *finding = report->findings->pdata[i];
        warnings += finding->severity == SEVERITY_WARNING && finding_leads_its_kind(finding);
    }
    if (warnings)
        return g_strdup_printf("%u warning%s in %s", warnings, PLURAL(warnings),
                               DURATION(report->elapsed_ns));
    const struct breakdown *time = report_focus(report);
    const char *doubt =
        report->fit_to_judge ? "" : ", but the trace lacks too much to rule any out";
    if (time->gpu_busy_ns && !time->kernels_ns)
        return g_strdup_printf("No kernel ran%s%s, and cctrace found no fix that is certain%s",
                               report->loop_count ? " in " : "",
                               report->loop_count ? report_focus_name(report) : "", doubt);
    const struct finding *largest =
        report->largest_loss ? report->findings->pdata[report->largest_loss - 1] : NULL;
    bool loses_much = largest && largest->priced && largest->in_loops &&
                      (double)report_saving_in_focus(report, largest->saving) >=
                          NOTABLE_SHARE * (double)time->elapsed_ns &&
                      (double)time->kernels_ns < BUSY_SHARE * (double)time->elapsed_ns;
    if (time->gpu_busy_ns && (loses_much || 2 * time->kernels_ns < time->elapsed_ns))
        return g_strdup_printf(
            "Kernels ran for only %s of %s, and cctrace found no fix that is certain%s",
            SHARE(time->kernels_ns, time->elapsed_ns), report_focus_name(report), doubt);
    return g_strdup_printf("No warnings in %s%s", DURATION(report->elapsed_ns), doubt);
}

char *phrase_ids(const GArray *ids)
{
    GString *text = g_string_new(NULL);
    const int *id = (const void *)ids->data;
    for (guint first = 0, end; first < ids->len; first = end) {
        for (end = first + 1; end < ids->len && id[end] == id[end - 1] + 1;)
            end++;
        end = end - first < LEAST_ID_RANGE ? first + 1 : end;
        g_string_append_printf(text, "%s%d",
                               !first           ? ""
                               : end < ids->len ? ", "
                                                : " and ",
                               id[first]);
        if (end - first > 1)
            g_string_append_printf(text, "-%d", id[end - 1]);
    }
    return g_string_free(text, false);
}

char *phrase_saving(const struct report *report, const struct finding *finding)
{
    if (!finding->priced)
        return finding->cpu_ns ? g_strdup_printf("burns %s of CPU", DURATION(finding->cpu_ns))
                               : NULL;
    static const char *const verbs[2][2] = {{"could save", "could save up to"},
                                            {"saves", "saves up to"}};
    const char *verb =
        verbs[finding->severity == SEVERITY_WARNING][cause_types[finding->cause]->saves_at_most];
    struct saving saving = finding->saving;
    if (finding->in_loops)
        return g_strdup_printf(
            "%s %s (%s of %s)", verb, DURATION(saving.likely),
            SHARE(report_saving_in_focus(report, saving), report->loops_untraced_ns),
            report_focus_name(report));
    return g_strdup_printf(
        "%s %s%s (%s%s)", verb, DURATION(saving.likely), report->loop_count ? ", once" : "",
        SHARE(saving.likely, report->untraced_ns), report->loop_count ? " of the run" : "");
}

char *phrase_condition(const struct finding *finding)
{
    g_autofree char *together = phrase_ids(finding->together_with),
                    *after = phrase_ids(finding->after);
    GString *text = g_string_new(NULL);
    if (*together)
        g_string_printf(
            text,
            "The figure is for fixing both this and finding%s %s, since one alone gains little.",
            PLURAL(finding->together_with->len), together);
    if (*after)
        g_string_append_printf(
            text, "%s%s once finding%s %s %s fixed.", text->len ? " " : "",
            // Notes are priced after all warnings, whether or not they need them.
            finding->severity == SEVERITY_NOTE ? "The figure is what it adds"
                                               : "The gain comes only",
            PLURAL(finding->after->len), after, finding->after->len == 1 ? "is" : "are");
    return g_string_free(text, !text->len);
}

static int compare_places(const void *left, const void *right)
{
    const struct finding *a = *(void *const *)left, *b = *(void *const *)right;
    int order = g_strcmp0(a->site.file, b->site.file);
    return order ? order : (a->site.line > b->site.line) - (a->site.line < b->site.line);
}

// The instances of a template differ only in their functions.
static bool are_instances(const struct finding *a, const struct finding *b)
{
    return a->site.file && !compare_places(&a, &b) &&
           g_strcmp0(a->site.function, b->site.function) != 0;
}

// How many, from this one on, are instances that make the same library call.
static guint count_instances(const GPtrArray *findings, guint first)
{
    const struct finding *const *all = (const void *)findings->pdata;
    guint end = first + 1;
    while (end < findings->len && are_instances(all[first], all[end]) &&
           !g_strcmp0(all[first]->library_call, all[end]->library_call))
        end++;
    return end - first;
}

// "app.cu:12, 14 and 20 (thrust::sort)": a file is named once.
char *phrase_alike(const struct report *report, const struct shown *shown)
{
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 1; i < MIN(shown->ids->len, MOST_ALIKE_NAMED + 1); i++)
        g_ptr_array_add(others, (void *)finding_with_id(report, shown->ids, i));
    g_ptr_array_sort(others, compare_places);
    GString *text = g_string_new(NULL);
    guint unnamed = shown->ids->len - 1 - others->len;
    for (guint i = 0, instances; i < others->len; i += instances) {
        instances = count_instances(others, i);
        const struct finding *other = others->pdata[i], *before = i ? others->pdata[i - 1] : NULL;
        g_autofree char *file = other->site.file ? g_path_get_basename(other->site.file) : NULL;
        g_string_append(text, !i ? "" : i + instances < others->len || unnamed ? ", " : " and ");
        bool is_same_line = are_instances(other, &shown->finding);
        if (!file || (is_same_line && instances == 1))
            g_string_append(text, other->site.description);
        else if (before && !g_strcmp0(before->site.file, other->site.file))
            g_string_append_printf(text, "%u", other->site.line);
        else
            g_string_append_printf(text, "%s:%u", file, other->site.line);
        if (other->library_call && !other->call_is_outer_frame)
            g_string_append_printf(text, " (%s)", other->library_call);
        if (instances > 1)
            g_string_append_printf(text, " in %u %sinstances", instances,
                                   is_same_line ? "more " : "");
    }
    if (unnamed)
        g_string_append_printf(text, " and %u more", unnamed);
    return g_string_free(text, !text->len);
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
    if (finding->library_call && !finding->call_is_outer_frame)
        g_string_append_printf(text, "through %s", finding->library_call);
    if (finding->range && !(report->scope && strstr(report->scope, quoted)))
        g_string_append_printf(text, "%sin NVTX range \"%s\"", text->len ? ", " : "",
                               finding->range);
    return g_string_free(text, !text->len);
}

char *phrase_fix(const struct finding *finding)
{
    const char *fix = finding->fix ? finding->fix : cause_types[finding->cause]->fix;
    if (!finding_calls_for_action(finding))
        return g_strdup(fix);
    const char *change = finding->is_python ? "change to the Python code" : "rebuild";
    if (finding->needs_rebuild && finding->cure)
        return g_strdup_printf("%s (Needs a %s, or none with cctrace run --try %s.)", fix, change,
                               finding->cure);
    return g_strdup_printf("%s (%s %s.)", fix, finding->needs_rebuild ? "Needs a" : "No", change);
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
    char *sentences[] = {phrase_condition(finding), phrase_range(finding),
                         phrase_spread(report, finding)};
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++) {
        if (sentences[i])
            g_string_append_printf(text, "%s ", sentences[i]);
        g_free(sentences[i]);
    }
    if (finding->data.statement)
        g_string_append_printf(text, "%s %s ", phrase_basis(finding), finding->data.statement);
    g_autofree char *fix = phrase_fix(finding);
    g_string_append_printf(text, "Fix: %s", fix);
    if (finding->assumes)
        g_string_append_printf(text, " Assumes: %s", finding->assumes);
    return g_string_free(text, false);
}
