// Every figure at which the analyzer's judgement changes, each with its reason. Facts of CUDA,
// measured costs, bounds on work and the lengths of lists stand with the code that they concern.
#pragma once

#include "analyzer/base/units.h"

// ---- model

// A stream holds about 1024 operations; a call that finds nearly as many may have been held.
#define NEARLY_FULL_STREAM 900
// GPU times are interpolated onto the host's clock, and can be off by this much.
#define CLOCK_SKEW (20 * US)
// No correction of a clock is this large, so an effect that precedes its cause by more is damage.
#define CLOCK_STEP (100 * MS)
// Work that starts this long after all that could explain it is unexplained: queueing, not latency.
#define LONGEST_LATENCY (50 * US)
// A call that is no wait by any rule is taken for one only if it took at least this long.
#define LEAST_HIDDEN_WAIT (200 * US)
// Nsight Systems may time only the driver's part of a query; the rest takes no longer than this.
#define LONGEST_QUERY_WRAPPING (2 * US)
// Without GPU records, a call that may wait is taken to have done so if it lasted this long.
#define LEAST_UNSEEN_WAIT (100 * US)
// A first call that takes this long created the context.
#define LEAST_CONTEXT_CREATION (20 * MS)
// With more waves of blocks than this, the room that the last one leaves is worth nothing.
#define MOST_WAVES_WITH_TAIL 4
// A framework takes no longer than this from one CUDA call to the next, for its own sake.
#define LONGEST_DISPATCH MS
// Copies up to this size are over before they could queue, and cost more to issue than to run.
#define SMALL_COPY_BYTES (64 << 10)
// More calls of one kind than this between two kernels are a loop, and not a line each.
#define MOST_CALLS_TOLD_APART 8
// A download of no more than this is one value that a library returns.
#define LARGEST_VALUE_BYTES 16

// ---- loops

// Fewer repeats are as often a warm-up and a run as a loop.
#define LEAST_ITERATIONS 4
// A call belongs to a loop if it recurs over this much of it. Python shares calls with start-up.
#define LEAST_LOOP_COVERAGE 0.6
// A call in this many of the iterations is part of each; that many must also be like each other.
#define MOST_ITERATIONS_SHARE 0.75
// Iterations are alike if the number of their usual calls differs by no more than this.
#define LIKENESS_TOLERANCE 0.1
// Where the usual calls are fewer than this, the sequence is not a loop but a mixture.
#define LEAST_USUAL_CALLS_SHARE 0.5
// A convergence test or a checkpoint has few lines, or few beside the loop's. More are an outer
// loop.
#define MOST_EXTRA_PLACES 4
#define MOST_EXTRA_PLACES_SHARE 0.25
// Something every second or third time is more often an outer loop than an extra.
#define LEAST_EXTRA_PERIOD 4
// If the trips come out even as well, it takes a period that few inner loops have.
#define LEAST_EVEN_EXTRA_PERIOD 8
// The first iterations load kernels and make handles. They are start-up if that costs this much.
#define WARM_UP_SHARE 0.01
// A loop that only copies, before or beside one with kernels, prepares it. It is the main loop only
// if it has more iterations, and its time and its count together are this many times as large.
#define PREPARATION_FACTOR 100
// With fewer iterations a loop may be set-up, such as one over streams, and need not grow.
#define LASTING_ITERATIONS 16
// Beside the main loop, a lasting one matters if it takes this share of that one's time,
#define OTHER_LOOP_SHARE 0.1
// or this share and has as many iterations, since the two then grow together.
#define TWIN_LOOP_SHARE 0.02
// A loop this long is what the program does, whatever runs once after it. With fewer iterations,
// one that only copies may be printing a few results.
#define CERTAIN_ITERATIONS 100
// A nested loop is worth listing from this share of its parent.
#define NESTED_LOOP_SHARE 0.05
// Threads whose loops begin and end within this share of their length go in step.
#define IN_STEP_TOLERANCE 0.1
// Enough calls of a long loop for folded and whole replays to agree within 2%.
#define SAMPLED_CALLS 6000
// Long enough that where two blocks are spliced hardly counts.
#define LEAST_BLOCK_CALLS 256
// One block stands only for others that take at most this many times as long.
#define BLOCK_SPREAD 2

// ---- memory

// A download from a site with fewer calls is a result to be read, not one of a series.
#define LEAST_SERIES 3
// No host writes faster, so a buffer uploaded again sooner was not refilled in between.
#define FASTEST_FILL_BYTES_PER_NS 50
// Host code that is shorter than this, in a rank of a job, sent no message.
#define SHORTEST_EXCHANGE (20 * US)
// So little memory, shared with kernels or downloaded, is at most a flag or a value to test.
#define LARGEST_FLAG_BYTES 4096
// One upload like the last may be a warm-up's.
#define LEAST_REPEATS 2
// A fix is priced as dropping all of a stack's uploads, so at most this much of them may be new.
#define MOST_CHANGED_SHARE 0.25
// A kernel's buffers that are smaller than this may stay in the GPU's cache.
#define LEAST_UNCACHED_BYTES (32 << 20)
// Host code this long after a loop is taken to work on the loop's results.
#define LEAST_CODE_AFTER_LOOP MS

// ---- replay

// Smaller copies do not reach the link's bandwidth, so they do not measure it.
#define LEAST_RATED_COPY (4 << 20)
// A shorter pageable copy is latency, and does not vary as the driver's staging does.
#define LEAST_STAGED_WORK (10 * US)
// A call that takes this many times as long as the last like it was held by the tracer,
#define CALL_SPIKE 3
// if that one was this quick. Longer ones map or stage memory, and vary untraced too.
#define QUICK_CALL (30 * US)
// Blocks trickle in wherever there is room, so work starts until the GPU is this full.
#define NEARLY_FULL_GPU 0.9
// A thread that makes no call for this long may be waiting for another's result.
#define LEAST_PAUSE (200 * US)
// A thread that wakes within this of another's pause was woken by it;
#define WAKE_LATENCY (300 * US)
// joining one takes longer, as its stack and its CUDA state are torn down.
#define JOIN_LATENCY (2 * MS)

// ---- causes

// A wait's tail up to this long is the wait's own; more is other work, which stays.
#define WAIT_TAIL (150 * US)
// A wait that goes on this long after all visible work is for something unseen, and must stay.
#define UNSEEN_WAIT MS
// Waits visibly keep streams apart if so many are followed by work on another stream,
#define LEAST_STREAM_SWITCHES 3
// and so many of them: a library call may wait several times for each switch.
#define STREAM_SWITCH_SHARE 0.125
// One buffer that is allocated again is a resize, not churn.
#define LEAST_REALLOCATIONS 2
// An object that is destroyed and made again fewer times is as often a warm-up's, or a resize.
#define LEAST_REMAKINGS 3
// Copy engines or pageable memory are a limit if they account for this much of the time.
#define LIMITING_SHARE 0.05
// Spinning is worth a note from this share of the time,
#define BURN_SHARE 0.25
// and, unless the main loop is a lasting one, from this much CPU time.
#define LEAST_BURN (50 * MS)
// What a function would save by taking no time at all counts for this much beside a definite fix.
#define UPPER_BOUND_CREDIT 0.5
// Every program runs some code between its calls. A function is named from this share of the time.
#define LEAST_HOST_SHARE 0.08
// Building a graph costs more than fewer launches from one site do.
#define LEAST_LAUNCHES 50
// Kernels that run for this much of the time were launched fast enough; a graph only trims gaps.
#define KEPT_FED_SHARE 0.8
// Work that starts this many launch times late was launched into a full queue.
#define DEEP_QUEUE 256
// A launch that took longer was loading its kernel, which a graph needs too.
#define LONGEST_LAUNCH (200 * US)
// More host code than this between two launches is work that a graph cannot hold.
#define LONGEST_GAP_IN_CHAIN (50 * US)
// A smaller copy is mostly latency: its speed is not worth quoting, nor pinning it for.
#define LEAST_SLOW_COPY (256 << 10)
// Where pinning saves this much of a synchronous copy's time, the rest is not worth an Async one.
#define PINNING_SHARE 0.6
// A pageable copy of up to this size takes no longer than a pinned one, or a copy on the device.
#define LARGEST_INLINE_COPY (16 << 10)
// So few small copies in a row are separate things, not one array in pieces.
#define LEAST_MERGED_RUN 4
// A grid is small if it can reach at most this much of the GPU,
#define SMALL_GRID_REACH 0.5
// its kernel is too long for a larger one to hide behind the launch,
#define LEAST_SMALL_GRID_TIME (20 * US)
// and such kernels take this much of the time.
#define SMALL_GRID_SHARE 0.33

// ---- findings

// A warning saves this share of the loops' time, or with none, of the run's,
#define WORTHWHILE_SHARE 0.02
// and this share of the time that the GPU waited there for host code, which dwarfs anything less,
#define SHARE_OF_STARVATION 0.1
// and, unless the main loop is a lasting one, this much.
#define LEAST_SAVING MS
// A one-off is worth a note from this share of the time outside the loops,
#define ONE_OFF_SHARE 0.1
// and beside a main loop, from what a person waiting for the program could notice.
#define LEAST_ONE_OFF_SAVING (20 * MS)
// Among alike sites, one that weighs this little beside the next may only be along for the ride.
#define IDLE_SITE_WEIGHT 0.1
// Faults mask each other when together they are worth this many times their separate gains.
#define MASKING_FACTOR 4
// Even a run of timer kernels repeats only to about this, so every range is widened by it.
#define REPLAY_PRECISION 0.02
// Predictions are withheld if an unedited replay misses the trace by more than this share,
#define MOST_REPLAY_ERROR 0.05
// and by more than a few launches' jitter.
#define HARMLESS_MISS (500 * US)
// A saving below this share is "next to nothing".
#define NEGLIGIBLE_SHARE 0.001
// From this share of the time, calls that cctrace has no model of, or slows, get a caveat.
#define UNMODELLED_SHARE 0.05
// Fewer samples than this in a function may be chance.
#define LEAST_HOST_SAMPLES 3
// Samples stand for all of a time, unless it is this many times as long as their periods.
#define SAMPLE_SHORTFALL 1.5
// Delays and host gaps are listed from this share.
#define LISTED_SHARE 0.01
// Less than this is set-up, and not one of the program's streams or of start-up's parts.
#define TRIFLE_SHARE 0.1
// The verdict mentions idleness, overlap, or the one line behind either, from this share.
#define NOTABLE_SHARE 0.2
// With kernels running for this much of the time, only they can be made faster.
#define BUSY_SHARE 0.9
// Two kernels that each take this much of the GPU cannot run together.
#define FULL_GPU_SHARE 0.6
// Iterations of two runs are the same work if their kernels differ by no more than this.
#define SAME_WORK_TOLERANCE 0.2
// A range narrower than this share of its saving says nothing that "about" does not.
#define WIDE_RANGE 0.2
// With kernels running for this much of the time, and no large loss, the gain lies in them.
#define MOSTLY_KERNELS_SHARE 0.67
// A wait and the launch after it take about this long, so less work between waits is not worth it.
#define ROUND_TRIP (20 * US)
// GPU work that spans less than this, and a trifle of the time before it, is over at once.
#define BRIEF_WORK (50 * MS)
// Shares of less time than this alarm for nothing: the cost of tracing it, or a loop's losses.
#define SHORT_RUN (10 * MS)
