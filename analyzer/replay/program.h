// The traced run as something that can be run again: each call is a step of gap, own cost, wait and
// tail, and each piece of GPU work an amount of work with a claim on the GPU. Waits keep no
// duration; the simulator finds them anew.
#pragma once

#include "analyzer/memory/memory.h"
#include "analyzer/model/occupancy.h"

// How much work that runs together slows itself, which one trace cannot tell.
enum contention {
    CONTENTION_LEAST,  // kernels compete only for a place on the GPU
    CONTENTION_LIKELY, // a quarter of a multiprocessor's warps keeps it busy
    CONTENTION_MOST,   // a kernel owns each multiprocessor that it touches
    CONTENTION_COUNT
};

// Parts of the analysed time. With no main loop, all of it counts as loops.
enum zone {
    ZONE_NONE = 0,
    ZONE_LOOPS = 1 << 0, // that matter
    ZONE_OUTSIDE = 1 << 1,
    ZONE_BOTH = ZONE_LOOPS | ZONE_OUTSIDE
};

enum step_flag {
    STEP_WAKES = 1 << 0,     // another thread's step waits for its end
    STEP_WOKEN = 1 << 1,     // the reverse
    STEP_ONLY_HELD = 1 << 2, // what looked like a wait for the GPU was one for the driver's lock
    STEP_TOUCHES = 1 << 3, // the host code before it uses a buffer that it shares with earlier work
};

// It stands for all later ones too, whose order a replay does not keep.
enum {
    LAST_CHANNEL = 127
};

// Durations are nanoseconds. A float keeps each to a part in ten million.
struct step {
    float gap, cost, tail;
    float stall;                  // the part of those two known to be the tracer's
    float work[CONTENTION_COUNT]; // on a GPU of its own
    float load[CONTENTION_COUNT]; // on its engine, of which 1 is all
    float share;                  // of its lane
    uint32_t next;                // of its thread
    uint32_t segment;
    float latency;        // from issue to start, if nothing else holds it
    float dependency_gap; // from the end of earlier work to its start
    uint8_t flags;
    uint8_t lane : 2, need : 4, zone : 2;
    // Copied from its first operation, so that a replay reads no operations.
    bool on_link : 1;
    uint8_t channel : 7;
};
G_STATIC_ASSERT(LANE_NONE < 1 << 2 && NEED_LIMIT <= 1 << 4);

// In its call, apart from waiting and the tracer's stalls.
static inline float step_own_time(const struct step *step)
{
    return step->cost + step->tail - step->stall;
}

// `step` begins no sooner than `delay` after `after` ends.
struct wake {
    uint32_t step, after;
    int64_t delay;
    const struct call *holder; // if not NULL, it holds only while that call still waits for the GPU

    bool incidental; // it says nothing of what `after` was for
};

struct program_thread {
    uint32_t first, last; // steps; NONE if it has none
    int64_t trailing;     // host work after its last call that is part of the run
    bool counts;          // its end can be the end of the run
    uint32_t own_stream;  // stands for its per-thread default stream
};

enum {
    MOST_BRANCHES = 8
};

struct program {
    const struct model *model;
    const struct excerpt *excerpt;
    const struct memory *memory;
    const struct call *calls; // one for each step
    struct step *steps;
    uint32_t first_call, step_count;
    struct program_thread *threads; // by the model's numbering
    GArray *wakes;                  // by step
    GArray *added_streams;          // of struct order_stream
    uint32_t *side_streams;         // by context
    // The stream with the most work, and the first of MOST_BRANCHES that it can be split into. Work
    // on a branch follows the stream's own, and that follows the work on all branches.
    uint32_t main_stream, first_branch;
    uint32_t *site_steps;  // the steps, by site
    uint32_t *site_firsts; // by site, and one more: where its steps begin in that list
    uint8_t *site_zones;   // by site: those of its steps
    // Segments begin where a single thread had waited for all work, so a replay can skip them.
    GArray *segment_starts;
    int64_t start, traced_end;
    int64_t traced_loops; // from the start of the loops' first step to the completion of their last
    uint16_t *depths;     // by stream of the model; see program_depth
    float copy_cost;      // of issuing an asynchronous copy
    double pinned_rates[TRACE_DIRECTION_LIMIT]; // bytes per ns seen in the trace, or 0
    GHashTable *patterns;                       // see program_pattern
};

// Looks through a program for whatever its caller needs to know of the steps, and returns that in
// one block from g_malloc.
typedef void *pattern_finder(const struct program *program);

// What `find` returns, which is worked out once for each program. NULL for NULL.
const void *program_pattern(const struct program *program, pattern_finder *find);

// One step, as it is shown to those that test or rewrite steps.
struct step_view {
    const struct program *program;
    const struct model *model;
    const struct call *call;
    const struct step *step;
    uint32_t index;
    const void *pattern; // the one that they asked for
};

static inline struct step_view program_view(const struct program *program, uint32_t index,
                                            const void *pattern)
{
    return (struct step_view){
        program, program->model, &program->calls[index], &program->steps[index], index, pattern};
}

static inline enum lifetime step_lifetime(const struct step_view *at)
{
    return at->program->memory->lifetimes[at->program->first_call + at->index];
}

static inline struct ordering step_ordering(const struct step_view *at)
{
    return at->program->memory->orderings[at->program->first_call + at->index];
}

// The step of a call, or NULL outside the replayed span.
static inline struct step *program_step(const struct program *program, uint32_t call)
{
    uint32_t index = call - program->first_call;
    return call != NONE && index < program->step_count ? &program->steps[index] : NULL;
}

enum {
    STREAM_DEPTH = 1024
};

// How much unfinished work a stream takes before it holds the host.
static inline uint32_t program_depth(const struct program *program, uint32_t stream)
{
    return stream < program->model->stream_count ? program->depths[stream] : STREAM_DEPTH;
}

enum {
    FETCH_DISTANCE = 12
};

// Asks memory for a step and its call, for a loop that jumps about in a long trace. Any index will
// do.
__attribute__((always_inline)) static inline void program_prefetch(const struct program *program,
                                                                   uint32_t step)
{
    if (step >= program->step_count)
        return;
    __builtin_prefetch(&program->calls[step].start);
    __builtin_prefetch(&program->calls[step].source);
    __builtin_prefetch(&program->calls[step].context);
    __builtin_prefetch(&program->steps[step].gap);
    __builtin_prefetch(&program->steps[step].flags);
}

// A thread's next step. Those after it are guessed to lie as far apart, and are fetched.
static inline uint32_t program_next(const struct program *program, uint32_t step)
{
    uint32_t next = program->steps[step].next;
    program_prefetch(program, step + FETCH_DISTANCE * (next - step));
    return next;
}

// The load that one direction puts on the link to the host: the two slow each other a little.
extern const float link_loads[CONTENTION_COUNT];
