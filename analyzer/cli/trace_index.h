// The file in which the processes under `cctrace run` list their traces.
#pragma once

#include <glib.h>
#include <stdbool.h>

struct trace_index {
    char *path;
    bool is_manual;
    guint taken, examined; // how many of its traces were handed out, and looked into for a window
};

// Complains if it cannot.
bool trace_index_create(struct trace_index *index);
void trace_index_remove(struct trace_index *index);
// The paths that are new since the last call, less those that `cctrace stop` has reported on. The
// caller frees the array.
GPtrArray *trace_index_take(struct trace_index *index);
// The same once a window has closed and no trace is still being written; else NULL.
GPtrArray *trace_index_take_closed(struct trace_index *index);
