// The report's lists of where the time went, in the words that text and HTML share.
#pragma once

#include "analyzer/findings/report.h"

struct time_row {
    int64_t ns;
    char *text;
};

struct time_list {
    const char *title;
    void (*fill)(GArray *rows, const struct report *report);
};

// The first adds up to the analysed time. Ends with a row that has no title.
extern const struct time_list time_lists[];
// Of struct time_row. The caller frees it.
GArray *time_rows(const struct time_list *list, const struct report *report);
