// What the analysis concluded. A report owns all that it points to, so it outlives its model.
// Its strings may hold the traced program's own bytes: outputs must escape them.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "analyzer/rules/causes.h"

enum severity {
    SEVERITY_WARNING,
    SEVERITY_NOTE
};

struct saving {
    int64_t likely, low, high;
};

struct place {
    const char *description; // as frame_describe gives it, or "an unknown place"
    const char *file, *function, *module, *source; // each may be NULL
    uint32_t line;
    uint64_t module_offset;
};

// Another line that belongs to a finding.
struct related {
    const char *role; // "allocated at", "called from", "also at"
    struct place place;
    uint64_t count; // of the finding's calls
};

struct finding {
    int id; // from 1, in the report's order
    enum cause cause;
    enum severity severity;
    const char *title; // "cudaMemcpyAsync into pageable memory blocks the host"
    const char *api;
    struct place site;
    const char *library_call, *range; // the enclosing NVTX range; each may be NULL
    GArray *related;                  // of struct related
    GArray *stack;                    // of struct place: its costliest stack, innermost first
    uint64_t count;
    int64_t blocked_ns;
    int64_t cpu_ns; // burned in waiting; only for spin-wait

    bool priced; // false where there is no time to gain, or predictions are withheld
    struct saving saving;
    GArray *together_with; // of int: findings that mask this one; `saving` is then their joint one
    GArray *after;         // of int: findings that must be fixed before this one gains `saving`

    GPtrArray *evidence; // sentences
    const char *fix;
    const char *assumes; // may be NULL; for a note with a figure, its condition
    bool needs_rebuild;  // false if whoever runs the program can apply the fix
    const char *cure;    // its name for `cctrace run --try`, or NULL

    // Of a job: how many processes have it, and the least and the most that it saves among them.
    unsigned processes;
    int64_t least_saving_ns, most_saving_ns;
    const char *most_affected; // "rank 3", or "pid 4121"
};

struct plan_step {
    GArray *findings;     // of int
    struct saving saving; // with the steps before it
};

struct time_part {
    const char *key;  // "kernels"
    const char *name; // "one kernel running"
    int64_t ns;
};

struct kernel_time {
    const char *name;
    uint64_t count;
    int64_t ns;
};

// The GPU was idle while the host ran its own code between these calls.
struct host_gap {
    struct place after, before;
    uint64_t count;
    int64_t ns;
};

enum {
    PICTURE_COLUMNS = 32
};

// How much of each column's time a stream was busy, from 0 to 1. Both sides have one time scale.
struct picture_row {
    const char *label;
    float as_run[PICTURE_COLUMNS], fixed[PICTURE_COLUMNS];
};

struct report {
    GStringChunk *strings;
    GPtrArray *traces; // paths; several for a job
    const char *program, *command, *host;
    const char *device, *job, *rank; // each may be NULL
    const char *scope;               // "range measured", "1.0 s to 2.0 s"; NULL for the whole run
    uint32_t pid;
    unsigned processes; // 1 unless merged

    int64_t elapsed_ns;  // the analysed time, as traced
    int64_t untraced_ns; // the same without the tracer's estimated cost; savings come off this
    int64_t gpu_busy_ns, overlapped_ns;
    unsigned stream_count; // with work in the analysed time
    bool host_only;

    GPtrArray *verdict;   // sentences, the most important first
    GPtrArray *findings;  // of struct finding: warnings in the order of the plan, then notes
    GArray *plan;         // of struct plan_step
    const char *minor;    // one sentence on all that was too small to list; may be NULL
    const char *withheld; // why there are no predictions; else NULL
    double replay_error;  // of the unedited replay, as a share of elapsed_ns
    unsigned suppressed;

    GArray *parts;       // of struct time_part; they add up to elapsed_ns
    GArray *delays;      // of struct time_part: how long issued work waited, by reason
    GArray *top_kernels; // of struct kernel_time, longest first
    GArray *host_gaps;   // of struct host_gap, longest first
    GArray *picture;     // of struct picture_row, for the busiest streams
    bool picture_has_fixes;

    const char *status; // "complete; all calls have stacks; tracing added about 0.3%"
    GPtrArray *caveats; // sentences on what the trace lacks, each with its remedy
    bool fit_to_judge;  // false if so much is missing that the lack of a warning means nothing
};

struct report *report_new(void);
void report_free(struct report *report);

// Text that lives as long as the report. report_keep gives NULL for NULL.
const char *report_keep(struct report *report, const char *text);
G_GNUC_PRINTF(2, 3) const char *report_format(struct report *report, const char *format, ...);
// Appends an empty finding with the next id.
struct finding *report_add_finding(struct report *report);
// Appends an empty step, which is valid until the next is added.
struct plan_step *report_add_step(struct report *report);
