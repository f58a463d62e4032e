// What changed between the reports of two runs of one program.
#pragma once

#include "analyzer/findings/report.h"

enum change_kind {
    CHANGE_GONE,
    CHANGE_NEW,
    CHANGE_REMAINING
};

struct change {
    enum change_kind kind;
    const struct finding *before, *after; // NULL on the side that lacks it
};

// It points into both reports, which must outlive it.
struct comparison {
    const struct report *before, *after;
    GArray *changes;     // of struct change: gone, then new, then remaining, each in report order
    int64_t measured_ns; // gained, with the tracer's cost out of both runs; negative for a loss
    bool predicted;      // false if BEFORE priced none of the findings that are gone
    struct saving prediction; // BEFORE's, for the findings that are gone
    GPtrArray *caveats;       // sentences on why the two figures may not be comparable
};

struct comparison *comparison_new(const struct report *before, const struct report *after);
void comparison_free(struct comparison *comparison);

enum prediction {
    PREDICTION_NONE,    // none of the findings has a figure
    PREDICTION_PARTIAL, // they were not replayed as this set: `likely` is that of a part of it
    PREDICTION_EXACT
};

// What a report says that fixing just this set of its findings would save. Nothing is added up.
enum prediction predict_saving(const struct report *report, GHashTable *fixed,
                               struct saving *saving);
