#include "analyzer/output/page.h"

#include "analyzer/output/escape.h"

enum {
    GAP = 2, // between columns
    LINE_NUMBER_WIDTH = 5,
};

static const char *const style_codes[] = {
    [STYLE_STRONG] = "1",  [STYLE_FAINT] = "2",   [STYLE_WARNING] = "1;33",
    [STYLE_NOTE] = "1;36", [STYLE_GAIN] = "1;32",
};

int page_width_of(const char *text)
{
    int width = 0;
    while (g_ascii_isprint(text[width]))
        width++;
    if (!text[width])
        return width;
    g_autofree char *safe = escape_text(text + width);
    for (const char *at = safe; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character < 0x80)
            width++;
        else if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

static void set_style(const struct page *page, enum style style, bool on)
{
    if (page->options->colour && style != STYLE_PLAIN)
        fprintf(page->out, "\033[%sm", on ? style_codes[style] : "0");
}

void page_at(struct page *page, int column, enum style style, const char *text)
{
    if (!*text)
        return;
    g_autofree char *safe = escape_text(text);
    fprintf(page->out, "%*s", MAX(column - page->column, 0), "");
    set_style(page, style, true);
    fputs(safe, page->out);
    set_style(page, style, false);
    page->column = MAX(column, page->column) + page_width_of(text);
}

void page_begin(struct page *page, int indent, int margin)
{
    fprintf(page->out, "%*s", indent, "");
    page->column = indent;
    page->margin = margin;
}

void page_end(struct page *page)
{
    fputc('\n', page->out);
    page->column = 0;
}

// Where text of this width goes, after `spaces` or at the margin of a new line.
static int make_room(struct page *page, int spaces, int width)
{
    if (page->column + spaces + width <= PAGE_WIDTH || page->column <= page->margin)
        return page->column + spaces;
    page_end(page);
    return page->margin;
}

// A figure keeps its unit.
static size_t word_length(const char *text)
{
    static const char *const units[] = {"ns", "us", "ms", "s", "B", "kB", "MB", "GB"};
    size_t length = strcspn(text, " ");
    if (!length || !text[length] || !g_ascii_isdigit(text[length - 1]))
        return length;
    const char *next = text + length + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_str_has_prefix(next, units[i]) && !g_ascii_isalnum(next[strlen(units[i])]))
            return length + 1 + strcspn(next, " ");
    return length;
}

static void add_words(struct page *page, enum style style, const char *text)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int start = page->column, width = 0;
    while (*text) {
        const char *blanks = text;
        int spaces = (int)strspn(text, " ");
        g_autofree char *word = g_strndup(text + spaces, word_length(text + spaces));
        text += spaces + strlen(word);
        int word_width = page_width_of(word);
        bool is_stop = !spaces && word_width == 1 && strchr(".,;", *word);
        if (start + width + spaces + word_width > PAGE_WIDTH && start + width > page->margin &&
            !is_stop) {
            page_at(page, start, style, line->str);
            page_end(page);
            g_string_truncate(line, 0);
            start = page->margin;
            width = spaces = 0;
        }
        g_string_append(g_string_append_len(line, blanks, spaces), word);
        width += spaces + word_width;
    }
    page_at(page, start, style, line->str);
}

void page_words(struct page *page, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_words(page, style, text);
}

void page_phrase(struct page *page, enum style style, const char *text)
{
    page_at(page, make_room(page, 1, page_width_of(text)), style, text);
}

void page_flush_right(struct page *page, enum style style, const char *text)
{
    int width = page_width_of(text);
    int earliest = make_room(page, GAP, width);
    page_at(page, MAX(earliest, PAGE_WIDTH - width), style, text);
}

void page_paragraph(struct page *page, int indent, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    page_begin(page, indent, indent);
    add_words(page, style, text);
    page_end(page);
}

void page_section(struct page *page, const char *title)
{
    page_end(page);
    page_paragraph(page, 0, STYLE_STRONG, "%s", title);
}

void page_source(struct page *page, int indent, uint32_t line, const char *source)
{
    if (!source)
        return;
    g_autofree char *gutter = g_strdup_printf("%*u |", LINE_NUMBER_WIDTH, line);
    page_begin(page, indent, indent + (int)strlen(gutter) + 5);
    page_at(page, indent, STYLE_FAINT, gutter);
    page_words(page, STYLE_PLAIN, " %s", source + strspn(source, " "));
    page_end(page);
}

void page_labelled(struct page *page, int indent, const char *label, const char *text)
{
    if (!text)
        return;
    page_begin(page, indent, indent + GAP);
    page_words(page, STYLE_STRONG, "%s:", label);
    page_words(page, STYLE_PLAIN, " %s", text);
    page_end(page);
}

void page_finding_title(struct page *page, int indent, const struct shown *shown,
                        const char *figure)
{
    const struct finding *finding = &shown->finding;
    g_autofree char *ids = phrase_ids(shown->ids), *title = phrase_title(shown);
    bool is_warning = finding->severity == SEVERITY_WARNING;
    page_begin(page, indent, indent + 3);
    page_words(page, is_warning ? STYLE_WARNING : STYLE_NOTE, "%s. %s:", ids,
               severity_name(finding->severity));
    page_words(page, STYLE_STRONG, " %s", title);
    page_words(page, STYLE_FAINT, " [%s]", cause_types[finding->cause]->name);
    if (figure)
        page_flush_right(page, is_warning ? STYLE_GAIN : STYLE_PLAIN, figure);
    page_end(page);
}

struct table table_new(const char *alignment, const char *const *header)
{
    struct table table = {alignment, g_ptr_array_new_with_free_func(g_free), header != NULL};
    if (header)
        table_add(&table, header);
    return table;
}

void table_add(struct table *table, const char *const *cells)
{
    for (size_t i = 0; table->alignment[i]; i++)
        g_ptr_array_add(table->cells, g_strdup(cells[i]));
}

void page_table(struct page *page, int indent, struct table *table)
{
    g_autoptr(GPtrArray) cells = table->cells;
    size_t columns = strlen(table->alignment);
    g_autofree int *widths = g_new0(int, columns);
    for (guint i = 0; i < cells->len; i++)
        widths[i % columns] = MAX(widths[i % columns], page_width_of(cells->pdata[i]));

    for (guint row = 0; row < cells->len; row += columns) {
        enum style style = table->has_header && row == 0 ? STYLE_FAINT : STYLE_PLAIN;
        int start = indent;
        for (size_t column = 0; column < columns; start += widths[column++] + GAP) {
            const char *cell = cells->pdata[row + column];
            if (table->alignment[column] == '>') {
                page_at(page, start + widths[column] - page_width_of(cell), style, cell);
            } else if (column + 1 < columns || !*cell) {
                page_at(page, start, style, cell);
            } else {
                page->margin = start;
                page_words(page, style, "%*s%s", start - page->column, "", cell);
            }
        }
        page_end(page);
    }
}
