// The traced run as something that can be run again: each call is a step of gap, own cost, wait and
// tail, and each piece of GPU work an amount of work with a claim on the GPU. Waits keep no
// duration; the simulator finds them anew.
#pragma once

#include "analyzer/model/model.h"
#include "analyzer/model/occupancy.h"

// How much work that runs together slows itself, which one trace cannot tell.
enum contention {
    CONTENTION_LEAST,  // kernels compete only for a place on the GPU
    CONTENTION_LIKELY, // a quarter of a multiprocessor's warps keeps it busy
    CONTENTION_MOST,   // a kernel owns each multiprocessor that it touches
    CONTENTION_COUNT
};

// What in the trace says that the program needs a wait.
enum need {
    NEED_NONE,
    NEED_RESULT,        // it completes a download whose destination is used again
    NEED_ONLY_RESULT,   // it completes a download that is no part of a series
    NEED_REFILL,        // it completes an upload whose source is refilled
    NEED_TIMING,        // the program reads an event's time next
    NEED_SHARED_MEMORY, // the host may read managed or mapped memory next
    NEED_HANDOVER,      // another thread goes on from it
    NEED_RING,      // it completes a copy whose host buffer is used again, but only after others
    NEED_EXCHANGE,  // another GPU or process may use the awaited work's data next
    NEED_FIRST_USE, // it is set-up that must happen once
    NEED_LIMIT
};

enum step_flag {
    STEP_EDITABLE = 1 << 0,
    STEP_WAKES = 1 << 1,          // another thread's step waits for its end
    STEP_WOKEN = 1 << 2,          // the reverse
    STEP_ORDERS_STREAMS = 1 << 3, // a wait between a copy and work that uses it on another stream
    STEP_POOLABLE = 1 << 4,       // a release whose memory is allocated again, or that allocation
    STEP_REFILLS_POOL = 1 << 5,
    STEP_EMPTIES_POOL = 1 << 6,
    STEP_RESEEDS = 1 << 7,
    STEP_CHAINED = 1 << 8,     // follows other launches with no wait between
    STEP_MERGED = 1 << 9,      // a small copy, or its wait, that a later one could take along
    STEP_ENDS_MERGE = 1 << 10, // that later one
    STEP_COMPILES = 1 << 11,
    STEP_SCATTERED = 1 << 12, // a mergeable copy that does not continue the one before it
    STEP_ONLY_HELD = 1 << 13, // what looked like a wait for the GPU was one for the driver's lock
};

// It stands for all later ones too, whose order a replay does not keep.
enum {
    LAST_CHANNEL = 127
};

// Durations are nanoseconds. A float keeps each to a part in ten million.
struct step {
    float gap, cost, tail;
    float stall;                  // the part of the cost known to be the tracer's
    float work[CONTENTION_COUNT]; // on a GPU of its own
    float load[CONTENTION_COUNT]; // on its engine, of which 1 is all
    float share;                  // of its lane
    float extra;                  // bytes of the merged copy, or time spent compiling
    uint32_t next;                // of its thread
    uint32_t better_stream;       // for a step on the legacy stream; NONE if there is none
    uint32_t segment;
    float latency;        // from issue to start, if nothing else holds it
    float dependency_gap; // from the end of earlier work to its start
    uint16_t flags;
    uint8_t lane : 2, need : 4;
    // Copied from its first operation, so that a replay reads no operations.
    uint8_t : 0; // so that one thread may read these while another writes the fields above
    bool on_link : 1;
    uint8_t channel : 7;
};
G_STATIC_ASSERT(LANE_NONE < 1 << 2 && NEED_LIMIT <= 1 << 4);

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

struct program {
    const struct model *model;
    const struct call *calls; // one for each step
    struct step *steps;
    uint32_t first_call, step_count;
    struct program_thread *threads; // by the model's numbering
    uint32_t active_threads;
    GArray *wakes;           // by step
    GArray *added_streams;   // of struct order_stream
    uint32_t *side_streams;  // by context
    uint32_t *release_sites; // by site: where its allocations are mostly released, or NONE
    // Segments begin where a single thread had waited for all work, so a replay can skip them.
    GArray *segment_starts;
    int64_t start, traced_end;
    float copy_cost;                            // of issuing an asynchronous copy
    double pinned_rates[TRACE_DIRECTION_LIMIT]; // bytes per ns seen in the trace, or 0
};

struct program *program_new(const struct model *model);
void program_free(struct program *program);

// The step of a call, or NULL outside the replayed span.
static inline struct step *program_step(const struct program *program, uint32_t call)
{
    uint32_t index = call - program->first_call;
    return call != NONE && index < program->step_count ? &program->steps[index] : NULL;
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
    __builtin_prefetch(&program->calls[step].operation_count);
    __builtin_prefetch(&program->calls[step].wait);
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

static inline bool is_explicit_wait(const struct call *call)
{
    enum call_role role = call_role(call);
    return call->wait != WAIT_NONE && (role == ROLE_STREAM_SYNC || role == ROLE_EVENT_SYNC ||
                                       role == ROLE_DEVICE_SYNC || role_is_query(role));
}

// The load that one direction puts on the link to the host: the two slow each other a little.
extern const float link_loads[CONTENTION_COUNT];

// Parts of program_new.
void program_link_threads(struct program *program);
void program_find_needs(struct program *program);
void program_find_patterns(struct program *program);
