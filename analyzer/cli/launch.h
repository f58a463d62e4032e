// Runs a program under the tracer, as transparently as a parent process can.
#pragma once

#include "analyzer/cli/request.h"

struct outcome {
    int wait_status;
    bool interrupted;        // someone asked cctrace itself to stop
    int64_t wall_ns, cpu_ns; // with the children that it waited for
    GPtrArray *traces;       // their paths; NULL if the program could not be started
};

// The caller frees outcome.traces. Says so if no process left one. Windows that close while the
// program runs are reported on at once, and are not among them.
struct outcome launch_traced(const struct request *request, const char *library,
                             char **environment);
// Ends as the program did: returns its exit status, or dies of its signal.
int launch_pass_on(int wait_status);
