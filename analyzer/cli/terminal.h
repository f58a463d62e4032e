// What cctrace says to the person at the terminal, besides its results.
#pragma once

#include <glib.h>
#include <stdbool.h>

// One escaped line on standard error, after the program's name. Both return false.
G_GNUC_PRINTF(1, 2) bool complain(const char *format, ...);
bool complain_of(const GError *error);
// The same, for what is no fault.
#define tell(...) ((void)complain(__VA_ARGS__))

// A row of a list in the help.
void print_term(const char *term, const char *description);
// A word as it must be typed in a shell. The caller frees it.
char *shell_word(const char *word);

// Shown on a terminal, once the work since progress_begin has taken long.
void progress_begin(void);
void progress_show(const char *stage, double done);
void progress_clear(void);
