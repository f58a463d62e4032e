// Keeps the traced program's bytes from acting as anything but text. The caller frees each result.
#pragma once

#include <jansson.h>

// Valid UTF-8 on one line. Bad bytes, control codes and the marks that reorder text are spelt out,
// as \x1b or \u202e. Use it for whatever a person reads, error messages included.
char *escape_text(const char *bytes);
// The same, ready to stand in an HTML element or attribute.
char *escape_html(const char *bytes);
// A JSON string of the same text, or null for NULL.
json_t *escape_json(const char *bytes);
