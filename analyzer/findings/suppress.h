// The waits that a user has declared intended. cctrace(1) describes the file.
#pragma once

#include "analyzer/findings/report.h"

struct suppressions;

struct suppressions *suppressions_new(void);
void suppressions_free(struct suppressions *suppressions);
// Adds a file's suppressions. The error starts with the path, and the line of a mistake.
bool suppressions_load(struct suppressions *suppressions, const char *path, GError **error);
// For analysis_options.is_suppressed. Remembers which suppressions matched.
bool suppressions_match(const struct finding *finding, void *suppressions);
// A sentence for each that has matched nothing. The caller frees the array.
GPtrArray *suppressions_unused(const struct suppressions *suppressions);
