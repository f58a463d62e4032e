// The report for a terminal. Its first screen is the answer; the rest is evidence.
#include "analyzer/base/units.h"
#include "analyzer/output/formats.h"
#include "analyzer/output/page.h"
#include "analyzer/output/phases.h"
#include "analyzer/output/times.h"
#include "analyzer/output/wording.h"

enum {
    INDENT = 2,
    BODY = 3, // of a finding
    PICTURE_GAP = 4,
    TIME_TEXT_COLUMN = 16,
};

static void write_sentences(struct page *page, int indent, const GPtrArray *sentences)
{
    for (guint i = 0; i < sentences->len; i++) {
        page_begin(page, indent, indent + INDENT);
        page_words(page, STYLE_PLAIN, "%s", (const char *)sentences->pdata[i]);
        page_end(page);
    }
}

static void write_caveats(struct page *page, const struct report *report)
{
    for (guint i = 0; i < report->caveats->len; i++)
        page_labelled(page, 0, "caveat", report->caveats->pdata[i]);
}

static void write_phases(struct page *page, const struct report *report)
{
    g_autoptr(GArray) rows = phase_rows(report);
    struct table table = table_new("<><", NULL);
    for (guint i = 0; i < rows->len; i++) {
        const struct phase_row *row = &g_array_index(rows, struct phase_row, i);
        table_add(&table, CELLS(row->label, DURATION(row->ns), row->text));
    }
    page_table(page, 0, &table);
}

static void write_opening(struct page *page, const struct report *report)
{
    g_autofree char *subject = phrase_subject(report), *activity = phrase_activity(report),
                    *outlook = phrase_outlook(report);
    page_begin(page, 0, INDENT);
    page_words(page, STYLE_PLAIN, "cctrace: %s:", subject);
    page_phrase(page, STYLE_PLAIN, activity);
    page_end(page);
    write_phases(page, report);
    page_begin(page, 0, INDENT);
    page_words(page, report->plan->len ? STYLE_GAIN : STYLE_STRONG, "%s", outlook);
    page_end(page);
    if (report->verdict->len)
        page_end(page);
    write_sentences(page, 0, report->verdict);
    if (report->profile_command) {
        page_paragraph(page, 0, STYLE_PLAIN,
                       "To see what limits that kernel, run Nsight Compute on it:");
        page_at(page, INDENT, STYLE_PLAIN, report->profile_command);
        page_end(page);
    }
    page_labelled(page, 0, "no predictions", report->withheld);
}

// The fixed side stops where the fixed program would have ended.
static void write_bar(struct page *page, int column, enum style style, const float *busy,
                      int length)
{
    static const char *const shades[2][4] = {{".", "-", "+", "#"}, {"·", "░", "▒", "█"}};
    g_autoptr(GString) bar = g_string_new(NULL);
    for (int i = 0; i < length; i++) {
        int shade = (busy[i] > 0) + (busy[i] > 0.25F) + (busy[i] > 0.6F);
        g_string_append(bar, shades[page->options->utf8][shade]);
    }
    page_at(page, column, style, bar->str);
}

static bool is_one_fix(const struct report *report, const GArray *ids)
{
    g_autoptr(GArray) alike =
        ids->len ? report_alike(report, report->findings->pdata[g_array_index(ids, int, 0) - 1])
                 : NULL;
    return alike && alike->len >= ids->len;
}

static void write_picture(struct page *page, const struct report *report)
{
    const struct picture_row *rows = (const struct picture_row *)report->picture->data;
    int label_width = 0, fixed_length = 0;
    for (guint i = 0; i < report->picture->len; i++) {
        label_width = MAX(label_width, page_width_of(rows[i].label));
        for (int column = fixed_length; column < PICTURE_COLUMNS; column++)
            if (rows[i].fixed[column] > 0)
                fixed_length = column + 1;
    }
    if (!report->picture->len)
        return;
    int left = INDENT + label_width + INDENT, right = left + PICTURE_COLUMNS + PICTURE_GAP;
    bool one_fix = report->plan->len == 1 &&
                   is_one_fix(report, g_array_index(report->plan, struct plan_step, 0).findings);
    page_end(page);
    g_autofree char *heading = report->picture_scope
                                   ? g_strdup_printf("%s, as it ran", report->picture_scope)
                                   : g_strdup("as it ran");
    page_at(page, left, STYLE_FAINT, heading);
    if (report->picture_has_fixes)
        page_at(page, right, STYLE_FAINT, one_fix ? "with the fix" : "with the fixes");
    page_end(page);
    for (guint i = 0; i < report->picture->len; i++) {
        page_at(page, INDENT, STYLE_PLAIN, rows[i].label);
        write_bar(page, left, STYLE_PLAIN, rows[i].as_run, PICTURE_COLUMNS);
        if (report->picture_has_fixes)
            write_bar(page, right, STYLE_GAIN, rows[i].fixed, fixed_length);
        page_end(page);
    }
    if (report->picture_rows_left_out)
        page_paragraph(page, INDENT, STYLE_FAINT, "and %s more",
                       COUNT(report->picture_rows_left_out));
}

// What an earlier finding has already shown is not shown again.
struct echoes {
    bool source;
    int fix; // that finding's id, or 0
};

static struct echoes find_echoes(const struct report *report, const struct finding *finding)
{
    struct echoes echoes = {0};
    for (guint i = 0; (int)i + 1 < finding->id; i++) {
        const struct finding *earlier = report->findings->pdata[i];
        if (!finding_leads_its_kind(earlier))
            continue;
        echoes.source |= earlier->site.line == finding->site.line &&
                         g_strcmp0(earlier->site.file, finding->site.file) == 0;
        if (!echoes.fix && finding->fix && strlen(finding->fix) > PAGE_WIDTH &&
            g_strcmp0(earlier->fix, finding->fix) == 0)
            echoes.fix = earlier->id;
    }
    return echoes;
}

static void write_places(struct page *page, const struct report *report,
                         const struct finding *finding, bool quote)
{
    g_autofree char *context = phrase_context(report, finding);
    page_paragraph(page, BODY, STYLE_PLAIN, "%s%s%s", finding->site.description,
                   context ? ", " : "", context ? context : "");
    if (quote)
        page_source(page, BODY, finding->site.line, finding->site.source);
    for (guint i = 0; i < finding->related->len; i++) {
        const struct related *related = &g_array_index(finding->related, struct related, i);
        page_begin(page, BODY, BODY + INDENT);
        page_words(page, STYLE_PLAIN, "%s %s", related->role, related->place.description);
        if (related->count && related->count < finding->count)
            page_words(page, STYLE_PLAIN, " (%s call%s)", COUNT(related->count),
                       PLURAL(related->count));
        page_end(page);
        if (finding->severity == SEVERITY_WARNING)
            page_source(page, BODY, related->place.line, related->place.source);
    }
}

static void write_stack(struct page *page, const GArray *stack)
{
    if (stack->len)
        page_paragraph(page, BODY, STYLE_STRONG, "stack:");
    for (guint i = 0; i < stack->len; i++) {
        page_begin(page, BODY + INDENT, BODY + 4 * INDENT);
        page_words(page, STYLE_PLAIN, "#%-2u %s", i,
                   g_array_index(stack, struct place, i).description);
        page_end(page);
    }
}

static void write_finding(struct page *page, const struct report *report, const struct shown *shown)
{
    const struct finding *finding = &shown->finding;
    bool is_warning = finding->severity == SEVERITY_WARNING;
    struct echoes echoes = find_echoes(report, finding);
    g_autofree char *saving = phrase_saving(report, finding), *range = phrase_range(finding),
                    *spread = phrase_spread(report, finding),
                    *condition = phrase_condition(finding), *alike = phrase_alike(report, shown),
                    *fix = echoes.fix ? g_strdup_printf("as for %d.", echoes.fix)
                                      : phrase_fix(finding);
    page_end(page);
    page_finding_title(page, 0, shown, saving);
    write_places(page, report, finding, !echoes.source);

    g_autoptr(GPtrArray) sentences = g_ptr_array_new();
    g_autoptr(GPtrArray) further = g_ptr_array_new();
    for (guint i = 0; i < finding->evidence->len; i++)
        g_ptr_array_add(i + finding->further_count < finding->evidence->len ? sentences : further,
                        finding->evidence->pdata[i]);
    char *more[] = {condition, range, spread};
    for (size_t i = 0; i < G_N_ELEMENTS(more); i++)
        if (more[i])
            g_ptr_array_add(sentences, more[i]);
    if (is_warning) {
        write_sentences(page, BODY, sentences);
    } else if (sentences->len) {
        g_ptr_array_add(sentences, NULL);
        g_autofree char *paragraph = g_strjoinv(" ", (char **)sentences->pdata);
        page_paragraph(page, BODY, STYLE_PLAIN, "%s", paragraph);
    }
    page_labelled(page, BODY, finding->data.basis, finding->data.statement);
    page_labelled(page, BODY, "the same at", alike);
    page_labelled(page, BODY, "fix", fix);
    page_labelled(page, BODY, "assumes", finding->assumes);
    write_sentences(page, BODY, further);
    if (page->options->stacks)
        write_stack(page, finding->stack);
}

static void write_findings(struct page *page, const struct report *report, bool minor)
{
    for (guint i = 0, written = 0; i < report->findings->len; i++) {
        AUTO_SHOWN shown;
        if (!shown_init(&shown, report, report->findings->pdata[i]) || shown.finding.minor != minor)
            continue;
        if (minor && !written++)
            page_section(page, "too small to matter");
        write_finding(page, report, &shown);
    }
}

static void write_plan(struct page *page, const struct report *report)
{
    if (report->plan->len < 2)
        return;
    page_section(page, "order of fixing");
    struct table table = table_new("<<", NULL);
    for (guint i = 0; i < report->plan->len; i++) {
        const struct plan_step *step = &g_array_index(report->plan, struct plan_step, i);
        g_autofree char *ids = phrase_ids(step->findings), *result = phrase_step(report, step);
        g_autofree char *action = g_strdup_printf("%s %s:", i ? "then" : "fix", ids);
        table_add(&table, CELLS(action, result));
    }
    page_table(page, INDENT, &table);
}

// Notes reach the author only when they come with a figure.
static void write_next_steps(struct page *page, const struct report *report)
{
    g_autoptr(GArray) now = g_array_new(false, false, sizeof(int));
    g_autoptr(GArray) author = g_array_new(false, false, sizeof(int));
    g_autoptr(GPtrArray) cures = g_ptr_array_new();
    for (guint i = 0; i < report->findings->len; i++) {
        const struct finding *finding = report->findings->pdata[i];
        if (!finding_calls_for_action(finding) || finding->minor || finding->may_not_pay)
            continue;
        if (!finding->needs_rebuild || finding->cure)
            g_array_append_val(now, finding->id);
        else if (finding->severity == SEVERITY_WARNING || finding->priced || finding->at_stake_ns)
            g_array_append_val(author, finding->id);
        if (finding->cure &&
            !g_ptr_array_find_with_equal_func(cures, finding->cure, g_str_equal, NULL))
            g_ptr_array_add(cures, (char *)finding->cure);
    }
    if (now->len || author->len)
        page_end(page);
    if (now->len) {
        g_autofree char *ids = phrase_ids(now);
        g_autofree char *text = g_strdup_printf(
            "finding%s %s need%s no %s.%s", PLURAL(now->len), ids, now->len == 1 ? "s" : "",
            report->script ? "change to the Python code" : "rebuild",
            cures->len ? " To measure the effect:" : "");
        page_labelled(page, 0, "what you can do now", text);
    }
    if (cures->len) {
        g_ptr_array_add(cures, NULL);
        g_autofree char *list = g_strjoinv(",", (char **)cures->pdata);
        g_autofree char *command = phrase_trial(report, list);
        page_at(page, INDENT, STYLE_PLAIN, command);
        page_end(page);
    }
    if (author->len) {
        g_autofree char *ids = phrase_ids(author);
        g_autofree char *text =
            g_strdup_printf("finding%s %s need%s a change to the program.", PLURAL(author->len),
                            ids, author->len == 1 ? "s" : "");
        page_labelled(page, 0, "what to send to the author", text);
    }
}

// Only the first list has shares: what the others count can run side by side.
static void write_times(struct page *page, const struct report *report)
{
    bool first = true;
    for (const struct time_list *list = time_lists; list->title; list++) {
        g_autoptr(GArray) rows = time_rows(list, report);
        if (!rows->len)
            continue;
        if (first)
            page_end(page);
        first = false;
        g_autofree char *title = time_list_title(list, report);
        page_paragraph(page, 0, STYLE_STRONG, "%s", title);
        for (guint i = 0; i < rows->len; i++) {
            const struct time_row *row = &g_array_index(rows, struct time_row, i);
            page_begin(page, 0, TIME_TEXT_COLUMN);
            page_words(page, STYLE_PLAIN, "%8s %5s  %s", DURATION(row->ns),
                       list == time_lists ? SHARE(row->ns, report_focus(report)->elapsed_ns) : "",
                       row->text);
            page_end(page);
        }
    }
}

static void write_trace_line(struct page *page, const struct report *report)
{
    page_at(page, 0, STYLE_PLAIN, "trace:");
    page->margin = INDENT;
    if (report->traces->len)
        page_at(page, page->column + 1, STYLE_PLAIN, report->traces->pdata[0]);
    if (report->traces->len > 1)
        page_words(page, STYLE_PLAIN, " and %s more", COUNT(report->traces->len - 1));
    g_autofree char *status = report->status ? g_strdup_printf("(%s)", report->status) : NULL;
    if (status && page_width_of(status) <= PAGE_WIDTH - INDENT)
        page_phrase(page, STYLE_PLAIN, status);
    else if (status)
        page_words(page, STYLE_PLAIN, " %s", status);
    page_end(page);
}

void write_text_report(FILE *out, const struct report *report,
                       G_GNUC_UNUSED const struct analysis *analysis,
                       const struct output_options *options)
{
    struct page *page = &(struct page){.out = out, .options = options};
    bool caveats_first = report->host_only || !report->fit_to_judge;
    write_opening(page, report);
    if (caveats_first)
        write_caveats(page, report);
    write_picture(page, report);
    write_findings(page, report, false);
    write_plan(page, report);
    write_next_steps(page, report);
    write_times(page, report);
    write_findings(page, report, true);

    page_end(page);
    if (report->minor)
        page_paragraph(page, 0, STYLE_PLAIN, "%s", report->minor);
    if (report->suppressed)
        page_paragraph(page, 0, STYLE_PLAIN, "%u finding%s suppressed.", report->suppressed,
                       report->suppressed == 1 ? " was" : "s were");
    if (!caveats_first)
        write_caveats(page, report);
    write_trace_line(page, report);
}
