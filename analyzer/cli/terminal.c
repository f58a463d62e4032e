#include "analyzer/cli/terminal.h"

#include <stdio.h>
#include <unistd.h>

#include "analyzer/output/escape.h"

enum {
    PROGRESS_DELAY_US = 2 * G_USEC_PER_SEC,
    PROGRESS_PERIOD_US = G_USEC_PER_SEC / 10,
    PROGRESS_WIDTH = 60
};

static struct {
    bool enabled, visible;
    int64_t due;
} progress;

bool complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *bytes = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = escape_text(bytes);
    progress_clear();
    fprintf(stderr, "cctrace: %s\n", text);
    return false;
}

bool complain_of(const GError *error)
{
    return complain("%s", error->message);
}

void print_term(const char *term, const char *description)
{
    printf("  %-24s %s\n", term, description);
}

char *shell_word(const char *word)
{
    bool plain = g_regex_match_simple("\\A[\\w@%+=:,./-]+\\z", word, G_REGEX_RAW, 0);
    return plain ? g_strdup(word) : g_shell_quote(word);
}

void progress_begin(void)
{
    progress.enabled = isatty(STDERR_FILENO);
    progress.due = g_get_monotonic_time() + PROGRESS_DELAY_US;
}

void progress_show(const char *stage, double done)
{
    int64_t now = g_get_monotonic_time();
    if (!progress.enabled || now < progress.due)
        return;
    progress.due = now + PROGRESS_PERIOD_US;
    progress.visible = true;
    g_autofree char *line = g_strdup_printf("cctrace: %s: %.0f%%", stage, 100 * done);
    fprintf(stderr, "\r%-*.*s", PROGRESS_WIDTH, PROGRESS_WIDTH, line);
}

void progress_clear(void)
{
    if (progress.visible)
        fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH, "");
    progress.visible = false;
}
