// What `cctrace diff` prints.
#include "analyzer/findings/compare.h"
#include "analyzer/model/units.h"
#include "analyzer/output/json.h"
#include "analyzer/output/page.h"
#include "analyzer/output/wording.h"

enum {
    INDENT = 2
};

static const char *const change_names[] = {
    [CHANGE_GONE] = "gone", [CHANGE_NEW] = "new", [CHANGE_REMAINING] = "remaining"};

static void write_figures(struct page *page, const struct comparison *comparison)
{
    int64_t before = comparison->before->untraced_ns, gain = comparison->measured_ns;
    const struct saving *prediction = &comparison->prediction;
    page_paragraph(page, 0, STYLE_PLAIN, "cctrace: %s went from %s to %s",
                   comparison->after->program ? comparison->after->program : "a program",
                   DURATION(before), DURATION(comparison->after->untraced_ns));
    page_paragraph(page, 0, gain < 0 ? STYLE_WARNING : STYLE_GAIN, "measured:  %s %s (%s)",
                   gain < 0 ? "lost" : "gained", DURATION(ABS(gain)), SHARE(ABS(gain), before));
    if (!comparison->predicted)
        return;
    page_begin(page, 0, INDENT);
    page_words(page, STYLE_PLAIN, "predicted: a gain of %s (%s) from the findings that are gone",
               DURATION(prediction->likely), SHARE(prediction->likely, before));
    if (strcmp(DURATION(prediction->low), DURATION(prediction->high)) != 0)
        page_words(page, STYLE_PLAIN, ", between %s and %s", DURATION(prediction->low),
                   DURATION(prediction->high));
    page_end(page);
}

// Its number is the one in the report that it is shown from.
static void write_change(struct page *page, const struct comparison *comparison,
                         const struct change *change)
{
    const struct finding *finding = change->after ? change->after : change->before;
    g_autofree char *saving =
        phrase_saving(change->after ? comparison->after : comparison->before, finding);
    page_finding_title(page, INDENT, finding, saving);
    page_begin(page, INDENT + 3, INDENT + 5);
    page_words(page, STYLE_PLAIN, "%s", finding->site.description);
    if (change->kind == CHANGE_REMAINING) {
        if (strcmp(change->before->site.description, finding->site.description) != 0)
            page_words(page, STYLE_PLAIN, "; was at %s", change->before->site.description);
        if (change->before->severity != finding->severity)
            page_words(page, STYLE_PLAIN, "; was a %s", severity_name(change->before->severity));
        if (change->before->priced)
            page_words(page, STYLE_PLAIN, "; was worth %s",
                       DURATION(change->before->saving.likely));
    }
    page_end(page);
}

void output_diff_text(FILE *out, const struct comparison *comparison,
                      const struct output_options *options)
{
    struct page *page = &(struct page){.out = out, .options = options};
    write_figures(page, comparison);
    for (guint i = 0; i < comparison->caveats->len; i++)
        page_labelled(page, 0, "caveat", comparison->caveats->pdata[i]);
    const struct change *changes = (const struct change *)comparison->changes->data;
    for (guint i = 0; i < comparison->changes->len; i++) {
        if (!i || changes[i].kind != changes[i - 1].kind)
            page_section(page, change_names[changes[i].kind]);
        write_change(page, comparison, &changes[i]);
    }
    if (!comparison->changes->len)
        page_paragraph(page, 0, STYLE_PLAIN, "Neither run has any finding.");
}

static json_t *of_change(const void *element)
{
    const struct change *change = element;
    return json_object_of(
        {"change", json_string(change_names[change->kind])},
        {"before", change->before ? json_of_finding(change->before, false) : json_null()},
        {"after", change->after ? json_of_finding(change->after, false) : json_null()});
}

void output_diff_json(FILE *out, const struct comparison *comparison)
{
    bool predicted = comparison->predicted;
    json_write_document(
        out, json_object_of({"schema", json_integer(JSON_SCHEMA)},
                            {"before_ns", json_integer(comparison->before->untraced_ns)},
                            {"after_ns", json_integer(comparison->after->untraced_ns)},
                            {"measured_ns", json_integer(comparison->measured_ns)},
                            {"predicted_ns",
                             predicted ? json_integer(comparison->prediction.likely) : json_null()},
                            {"predicted_range_ns",
                             predicted ? json_of_range(&comparison->prediction) : json_null()},
                            {"changes", json_of_each(comparison->changes, of_change)},
                            {"caveats", json_of_strings(comparison->caveats)}));
}
