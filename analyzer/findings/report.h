// What the analysis concluded. A report owns all that it points to, so it outlives its model.
// Its strings may hold the traced program's own bytes: outputs must escape them.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "analyzer/causes/causes.h"

enum severity {
    SEVERITY_WARNING,
    SEVERITY_NOTE
};

struct saving {
    int64_t likely, low, high;
    int64_t in_loops; // the part of `likely` that shortens the loops that matter
    // Of their time: what the GPU's own work needs, and what the fixes before this one gain.
    int64_t out_of_reach;
};

struct place {
    const char *description; // as frame_describe gives it, or "an unknown place"
    const char *file, *function, *module, *source; // each may be NULL
    uint32_t line;
    uint64_t module_offset;
    bool is_landmark; // the description names the call's own work, or the kernel beside it
};

// What the place reads as, in any run: its line's text or its landmark. May be NULL.
static inline const char *place_text(const struct place *place)
{
    return place->is_landmark ? place->description : place->source;
}

// As "the upload before blur" names the upload, so that it need not be said twice.
static inline bool place_names(const struct place *place, const char *work)
{
    return place->is_landmark && strstr(place->description, work);
}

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
    uint32_t namesakes;               // sites above it in its function that read the same
    const char *library_call, *range; // the enclosing NVTX range; each may be NULL
    bool call_is_outer_frame;         // see struct origin
    GArray *related;                  // of struct related
    GArray *stack;                    // of struct place: its costliest stack, innermost first
    uint64_t count;
    int64_t blocked_ns;
    int64_t cpu_ns;      // burned in waiting
    int64_t at_stake_ns; // the time that a note without a figure is about; else 0
    bool in_loops;       // it grows with the main loop
    bool may_not_pay;    // its fix costs about what it saves
    bool minor;          // listed only because all were asked for

    bool priced; // false where there is no time to gain, or predictions are withheld
    struct saving saving;
    GArray *together_with; // of int: findings that mask this one; `saving` is then their joint one
    GArray *after;         // of int: findings that must be fixed before this one gains `saving`

    // One mistake at several sites is a finding for each. The id of the first of them, or 0.
    int first_alike;
    struct saving alike_saving; // of them all

    GPtrArray *evidence; // sentences
    guint further_count; // how many of the last are about a further gain, beyond that of the fix
    const char *fix;
    // For a fix that depends on the program's data. `basis` is NULL for any other.
    struct {
        const char *basis;              // "observed" or "presumed"
        const char *statement, *buffer; // each may be NULL
    } data;
    const char *assumes; // may be NULL; for a note with a figure, its condition
    bool needs_rebuild;  // false if whoever runs the program can apply the fix
    bool is_python;      // its code is changed without being built
    const char *cure;    // its name for `cctrace run --try`, or NULL

    // Of a job: how many processes have it, and the least and the most that it saves among them.
    unsigned processes;
    int64_t least_saving_ns, most_saving_ns;
    const char *most_affected; // "rank 3", or "pid 4121"
};

static inline bool finding_is_bug(const struct finding *finding)
{
    return cause_types[finding->cause]->is_bug;
}

static inline bool finding_leads_its_kind(const struct finding *finding)
{
    return !finding->first_alike || finding->first_alike == finding->id;
}

struct plan_step {
    GArray *findings;     // of int
    struct saving saving; // with the steps before it
};

struct time_part {
    const char *key;  // "kernels"
    const char *name; // "one kernel running"
    int64_t ns;
    const char *remark; // outside the loops: a constant sentence on what can be done; may be NULL
};

struct kernel_time {
    const char *name;
    uint64_t count;
    int64_t ns;
    // These are of its longest run.
    struct place site;
    const char *mangled;
    uint64_t blocks;
    uint32_t threads;
    double gpu_share; // of the blocks that the GPU can hold; 0 if that is unknown
};

// One site's copies in one direction.
struct copy_time {
    const char *name; // "upload"
    uint64_t count;
    int64_t ns;
    struct place site;
    uint64_t bytes;
    bool pageable;
};

// The GPU was idle while the host was in one site's calls.
struct call_time {
    const char *name;
    struct place site;
    int64_t ns;
};

// The GPU was idle while the host ran its own code between these calls.
struct host_gap {
    struct place after, before;
    uint64_t count;
    int64_t ns;
    bool ends_differ;
};

// The GPU was idle while the host was in this function.
struct host_code {
    const char *name;  // a function of the user's, a kind of work, or a library
    const char *state; // "running"
    struct place site; // its hottest line
    bool is_users;
    int64_t ns;
    bool is_spread;          // much of the time is on other lines
    const char *in_next_run; // see struct known_host_work
};

enum part {
    PART_OVERLAPPED,
    PART_KERNEL,
    PART_TRANSFER,
    PART_HOST_CODE,
    PART_IN_CALLS,
    PART_QUEUED,
    PART_UNKNOWN,
    // Without GPU records, of the busiest thread:
    PART_WAITING,
    PART_OTHER_CALLS,
    PART_OWN_CODE,
    PART_COUNT
};

// Where a stretch of time went.
struct breakdown {
    int64_t elapsed_ns;
    int64_t gpu_busy_ns, overlapped_ns,
        kernels_ns;                  // with any operation, several, or any kernel running
    int64_t times[PART_COUNT];       // they add up to elapsed_ns
    int64_t loading_ns;              // the part of PART_IN_CALLS that loaded or compiled kernels
    struct call_time costliest_call; // of the rest of that

    uint64_t kernel_runs, graph_nodes;
    int64_t kernel_sum_ns;
    uint64_t waits;                         // calls that the GPU's work held up
    double mean_share;                      // of the GPU that a kernel takes, weighted by time
    unsigned stream_count, working_streams; // with any work, and with more than a trifle
    unsigned launching_threads, on_legacy, on_per_thread;

    // Each is sorted, longest first.
    GArray *parts, *delays; // of struct time_part: `times`, and how long issued work waited
    GArray *top_kernels;    // of struct kernel_time
    GArray *top_copies;     // of struct copy_time
    GArray *host_functions; // of struct host_code
    GArray *host_gaps;      // of struct host_gap
};

enum loop_role {
    LOOP_MAIN,
    LOOP_OTHER,  // before or after it
    LOOP_BESIDE, // one of those, on another thread
    LOOP_NESTED
};

struct loop_time {
    enum loop_role role;
    struct place site; // its first line
    uint32_t last_line;
    const char *name; // "solve (solver.cu:120-164)"
    uint32_t iterations, threads;
    uint32_t period; // something more happens once in so many iterations; else 0
    int64_t start_ns, elapsed_ns;
    int64_t kernels_ns;         // these two only of LOOP_MAIN and LOOP_OTHER
    struct host_code host_code; // that the GPU waited for longest; it may have no name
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
    const char *script;              // the file that Python ran, or NULL
    const char *device, *job, *rank; // each may be NULL
    const char *scope;               // "range measured", "1.0 s to 2.0 s"; NULL for the whole run
    uint32_t pid;
    unsigned processes; // 1 unless merged

    int64_t elapsed_ns;  // the analysed time, as traced
    int64_t untraced_ns; // the same without the tracer's estimated cost; savings come off this
    bool host_only;
    bool is_imported; // from Nsight Systems
    struct breakdown whole;

    // These are empty or 0 unless the program has a main loop.
    GArray *loops;           // of struct loop_time: those that matter, longest first
    unsigned loop_count;     // of LOOP_MAIN and LOOP_OTHER
    uint32_t iterations;     // of each of those, or 0 if they differ
    struct breakdown steady; // their time
    int64_t loops_untraced_ns;
    int64_t start_up_ns, before_start_up_ns; // the latter is outside the analysed time
    GArray *start_up, *rest; // of struct time_part: the largest before the loops, and after

    int largest_loss;            // the id of a finding; 0 if it is none's
    const char *profile_command; // for the top kernel, where the GPU is simply full; else NULL
    GPtrArray *verdict;          // sentences, the most important first
    GPtrArray *findings;         // of struct finding: warnings in the order of the plan, then notes
    GArray *plan;                // of struct plan_step
    const char *minor;           // one sentence on all that was too small to list; may be NULL
    const char *withheld;        // why there are no predictions; else NULL
    double replay_error;         // of the unedited replay, as a share of elapsed_ns
    unsigned suppressed;
    bool search_cut_short; // the plan may save less than could be saved

    GArray *picture;           // of struct picture_row, for the busiest streams
    const char *picture_scope; // "4 iterations"; NULL for all of the time
    unsigned picture_rows_left_out;
    bool picture_has_fixes;

    const char *status;  // "complete; all calls have stacks; tracing added about 0.3%"
    GPtrArray *caveats;  // sentences on what the trace lacks, each with its remedy
    const char *failure; // a sentence on a fault of the GPU or a refused launch; else NULL
    bool fit_to_judge;   // false if so much is missing that the lack of a warning means nothing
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

// The loops that matter, or with none the whole analysed time: what the report speaks of first.
const struct breakdown *report_focus(const struct report *report);
const char *report_focus_name(const struct report *report); // "the loop", "the time"
int64_t report_focus_untraced(const struct report *report);
int64_t report_saving_in_focus(const struct report *report, struct saving saving);
// The loops' part of a saving, with the same proportions of its range.
struct saving report_saving_of_loops(const struct report *report, struct saving saving);
// The ids (int) of a finding and of those like it, in order. The caller frees them.
GArray *report_alike(const struct report *report, const struct finding *finding);
// Of the whole plan.
struct saving report_whole_saving(const struct report *report);

// "solve (solver.cu:41)", or "cublasCreate at solver.cu:12 in main". The caller frees it.
char *host_code_describe(const struct host_code *code);
void breakdown_init(struct breakdown *breakdown);
void breakdown_clear(struct breakdown *breakdown);
// Longest first.
void time_parts_sort(GArray *parts);
