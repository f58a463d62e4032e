// Sums host samples by function.
#pragma once

#include "analyzer/model/model.h"

// A sample, or as many of its periods as count.
struct host_periods {
    uint32_t sample, periods;
};

struct host_time {
    uint32_t function;
    uint64_t periods;
    const struct origin *hottest; // its hottest line, within its hottest function if it has several
    uint64_t hottest_periods;     // of that line
    enum trace_host_state state;  // the commonest
    bool awaits_download;
};

// Appends a struct host_periods for each of the thread's samples in that time. While a library's
// thread is idle, those of the user's thread stand in, since it gives that one its work.
void host_time_collect(const struct model *model, uint32_t thread, int64_t from, int64_t to,
                       GArray *periods);
// An array of struct host_time, the longest first.
GArray *host_time_by_function(const struct model *model, const GArray *periods);
// "running", "waiting for a file", and so on.
const char *host_state_name(enum trace_host_state state);
