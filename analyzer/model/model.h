// A trace as the analysis sees it: calls joined to their GPU work, each with the reason why that
// work started no earlier and with what the call itself waited for.
// Times are nanoseconds since the trace began. All references are indices, or NONE.
#pragma once

#include <glib.h>

#include "analyzer/base/units.h"
#include "analyzer/libraries/libraries.h"
#include "analyzer/model/host_sample.h"
#include "analyzer/model/observation.h"
#include "trace/calls.h"
#include "trace/cures.h"
#include "trace/format.h"

#define NONE UINT32_MAX

// The driver stages smaller pageable uploads and returns.
enum {
    STAGED_UPLOAD_BYTES = 2 << 20
};

// Why a call's GPU work started no earlier.
enum reason {
    REASON_NOT_ISSUED,
    REASON_OWN_STREAM,
    REASON_EVENT,
    REASON_LEGACY_BARRIER,
    REASON_NO_ROOM,
    REASON_COPY_ENGINE,
    REASON_SHARED_QUEUE,
    REASON_FIRST_LAUNCH,
    REASON_HOST_FUNCTION,
    REASON_UNEXPLAINED,
    REASON_LIMIT
};

extern const struct reason_type {
    const char *name;   // "own-stream"
    const char *phrase; // "waited for earlier work on its stream"
} reason_types[REASON_LIMIT];

// What a call holds the host for. It may have found that already done.
enum wait {
    WAIT_NONE,
    WAIT_STREAM,
    WAIT_EVENT,
    WAIT_CONTEXT,
    WAIT_OWN_START, // a pageable upload returns once its data is staged
    WAIT_OWN_END,
};

enum call_mark {
    MARK_WORK = 1 << 0,         // holds a place in a stream, if only as an event
    MARK_CAPTURED = 1 << 1,     // went into a graph, and ran nothing
    MARK_UNFINISHED = 1 << 2,   // the trace ends inside it
    MARK_OUTSTANDING = 1 << 3,  // its GPU record never came
    MARK_FIRST_LAUNCH = 1 << 4, // loaded its kernel, behind all earlier work
    MARK_PAGEABLE = 1 << 5,
    MARK_IN_QUEUE_ORDER = 1 << 6, // started after its predecessor in its hardware queue
    MARK_QUEUE_FULL = 1 << 7,     // the host was held because the stream could take no more
    MARK_IN_SCOPE = 1 << 8,       // lies in the analysed time
    MARK_LOADS_KERNEL = 1 << 9,
    MARK_BEHIND_LOAD = 1 << 10,    // started after the last first launch in its context had
    MARK_DEEP_QUEUE = 1 << 11,     // found its stream so nearly full that it may have been held
    MARK_ORDERS_PEERS = 1 << 12,   // see model_peer_streams
    MARK_BEHIND_BACKLOG = 1 << 13, // waited for work from before the window
};

// A long trace has millions, so every byte counts.
struct call {
    int64_t start, end;
    int64_t gpu_start, gpu_end; // with MARK_WORK; inferred where there are no operations
    uint32_t thread : 20;
    uint32_t reason : 4, wait : 3;
    uint32_t direction : 3; // enum trace_direction, of a copy or memset
    uint32_t stream;        // may be NONE
    uint32_t source;
    uint32_t arguments; // see model_arguments
    uint32_t operation_count : 24;
    uint32_t flags : 8; // enum trace_call_flag
    union {
        uint32_t first_operation; // if it has any
        uint32_t event;           // else: the record that an event wait, sync or query refers to
    };
    union {
        uint32_t blocker;     // the call whose work `reason` refers to
        uint32_t correlation; // until the calls have been joined to their work
    };
    uint32_t awaited;    // the call whose work ended this one's wait last
    uint16_t id, result; // enum call_id or one beyond it, see model_call_name; and the CUDA error
    uint16_t marks;
    uint16_t context;
};

enum {
    MOST_THREADS_TRACED = (1 << 20) - 1,
    MOST_OPERATIONS_OF_CALL = (1 << 24) - 1
};

struct arguments { // as in trace_call
    uint64_t object, source, amount;
    uint32_t detail;
    int32_t priority;
};

// A kernel, copy or memset that the GPU ran. A graph launch has many.
struct operation {
    int64_t start, end;
    uint64_t size;   // blocks of a kernel, bytes of a transfer
    uint32_t call;   // NONE if no recorded call caused it
    uint32_t shape;  // NONE for a transfer
    uint32_t stream; // a graph's branches run on streams of their own
    uint16_t channel;
    uint8_t direction;       // enum trace_direction
    uint8_t host_memory : 6; // enum trace_memory, of the transfer's host side
    bool in_graph : 1;       // and timed by itself, which slows the graph
    bool is_estimated : 1;   // its graph was timed as a whole
};

struct shape {
    const char *mangled, *name;
    uint32_t kernel; // equal for all shapes with one name; counts from 0
    uint32_t threads, registers, shared_bytes;
};

// One distinct stack.
struct source {
    const struct origin *origin;
    uint32_t site;
    enum call_role role; // of its first call
    bool sets_up_object; // it is part of a library's making or destroying a handle or the like
};

// One place in the program; see origin.key.
struct site {
    const struct origin *origin; // of its first call
    uint32_t call_count;
};

struct stream {
    uint32_t id; // as CUPTI and Nsight number it
    uint32_t context;
    enum trace_stream_kind kind;
    bool per_thread;
    int32_t priority;
    uint32_t created_by; // a call
    char *label;         // "stream 13", "default stream", "thread 4121's stream", "uploads (13)"
    bool numbered;       // its label is the first of those
};

struct context {
    uint32_t id, device;
    uint32_t legacy_stream;
    uint32_t owner;           // the context that it shares the GPU as: itself, unless it is green
    uint32_t multiprocessors; // that its kernels may use
};

struct device {
    uint32_t id;
    char *name; // NULL if the trace does not describe it
    uint32_t multiprocessors, copy_engines, major, minor;
    uint32_t warps, blocks, registers, shared_bytes; // per multiprocessor
    uint32_t reserved_shared_bytes;                  // per block
    uint32_t link_flags;                             // enum trace_link_flag
    double memory_bytes_per_ns;                      // nominal; 0 if unknown
    double link_bytes_per_ns;                        // raw; 0 if unknown
};

struct thread {
    uint32_t id, tid;
    char *name;
    int64_t end; // 0 if it was not seen to end
    uint32_t last_call;
    uint32_t analysed_calls;
};

struct interval {
    int64_t start, end;
    uint32_t thread;
    int64_t earlier; // in the model's arrays: the length of all intervals before it
};

struct range {
    int64_t start, end;
    uint32_t thread, end_thread;
    const char *name, *domain; // the domain is NULL for the program's own ranges
    uint32_t parent;           // the pushed range that it nests in
};

// The driver compiled PTX, or loaded code, inside a call.
struct load {
    int64_t start, end;
    uint32_t call;
    enum trace_overhead_kind kind;
};

// What to analyse. With none of these: from the first GPU work to the last.
struct scope {
    const char *range;
    int64_t from, to; // 0 for no bound
};

struct model_options {
    struct scope scope;
    struct symbols_options symbols;
    // Told of progress from 0 to 1 in each long stage. May be NULL.
    void (*progress)(const char *stage, double done);
    bool beside_ranks; // it is analysed with the traces of a job
    const char *name;  // by which the user knows the trace, if not by its path
};

#define MODEL_ARRAY(type, name) \
    type *name##s;              \
    uint32_t name##_count
// Fills one from a GArray, which it frees.
#define TAKE_ARRAY(model, name, array)     \
    ((model)->name##_count = (array)->len, \
     (model)->name##s = (void *)g_array_free(g_steal_pointer(&(array)), false))

struct model {
    char *path; // as the user knows it
    struct trace_header header;
    GHashTable *facts;
    bool beside_ranks; // as in the options
    struct symbols *symbols;
    struct libraries *libraries;
    GStringChunk *strings;

    MODEL_ARRAY(struct call, call);           // in the order in which they reached the driver
    MODEL_ARRAY(struct operation, operation); // by call, then by start; those with no call last
    MODEL_ARRAY(struct arguments, argument);
    MODEL_ARRAY(struct shape, shape);
    MODEL_ARRAY(struct source, source);
    MODEL_ARRAY(struct site, site);
    MODEL_ARRAY(const struct origin *, sorted_origin); // of the sites; see model_count_namesakes
    MODEL_ARRAY(struct stream, stream);
    MODEL_ARRAY(struct context, context);
    MODEL_ARRAY(struct device, device);
    MODEL_ARRAY(struct thread, thread);
    MODEL_ARRAY(struct range, range); // by start
    MODEL_ARRAY(struct load, load);
    MODEL_ARRAY(struct interval, sleep);   // off the CPU; by thread, then by start
    MODEL_ARRAY(struct interval, stall);   // held by the tracer; likewise
    MODEL_ARRAY(struct interval, window);  // the analysed time; `thread` ends it, if any does
    MODEL_ARRAY(const char *, other_name); // of the calls with no row, by id less CALL_LIMIT
    MODEL_ARRAY(struct observation, observation); // by call
    MODEL_ARRAY(struct pointer, pointer);
    struct watch *watches;
    MODEL_ARRAY(struct host_sample, host_sample); // by thread, then by time
    uint32_t users_thread; // with the most samples of the user's code; only if there are samples
    MODEL_ARRAY(struct host_function, host_function);
    uint32_t *operations_by_start; // see model_operation_in_time
    uint32_t kernel_count;

    int64_t end;     // of the last thing recorded
    int64_t elapsed; // the windows' total
    // What a window saw: CUDA ran unrecorded before and after. 0 and INT64_MAX for a whole run.
    int64_t recorded_from, recorded_until;
    int64_t backlog_end; // when the work that was queued before it had ended
    bool explicit_scope;
    bool has_gpu_records; // false for a host-only trace
    bool is_imported;     // from Nsight Systems, which records neither arguments nor lines
    bool launch_blocking, uses_managed_memory;
    bool cut; // the file is shorter than it was
    uint64_t dropped_records, unknown_records, damaged_places, untimed_peer_copies;
    uint32_t estimated_launches; // of graphs, whose nodes are those of an earlier launch
    bool has_condensed_graphs;   // in those, one node stands for all that are alike
    uint32_t first_outstanding;  // a call, or NONE
    uint64_t lost_work;          // calls whose work is known to have ended, and has no record
};

// The error starts with the path.
struct model *model_load(const char *path, const struct model_options *options, GError **error);
void model_free(struct model *model);

// NULL if the trace lacks it. `key` is a TRACE_FACT_ name.
const char *model_fact(const struct model *model, const char *key);
// Whether the process is known to be one of several ranks.
bool model_has_other_ranks(const struct model *model);
// Whether the library was asked for this cure, and applied it. `name` is a CURE_ name.
bool model_has_cure(const struct model *model, const char *name);
const char *model_name_of_call_id(const struct model *model, unsigned id);
// As the program's author wrote it: a <<<>>> launch is cudaLaunchKernel.
const char *model_call_name(const struct model *model, const struct call *call);
// A kernel's name, or "upload", "download", "memset" and the like.
const char *model_operation_name(const struct model *model, const struct operation *operation);
// The same for all that a call put in its stream.
const char *model_work_name(const struct model *model, const struct call *call);
uint64_t model_bytes(const struct model *model, const struct call *call);
// A synchronous peer copy also takes a place in the legacy streams of the contexts that it joins.
// Gives those that are not its own; either may be NONE.
void model_peer_streams(const struct model *model, const struct call *call, uint32_t streams[2]);
// Events take no time: the work that one waited behind, or the call itself if it is work.
const struct call *model_work_behind(const struct model *model, const struct call *call);
// How many sites read as this one does, and lie before it. All count, so that the number does not
// depend on which have findings.
uint32_t model_count_namesakes(const struct model *model, const struct origin *origin);
// How long the call held the host for unfinished GPU work.
int64_t model_waited(const struct model *model, const struct call *call);
int64_t model_asleep(const struct model *model, uint32_t thread, int64_t from, int64_t to);
int64_t model_stalled(const struct model *model, uint32_t thread, int64_t from, int64_t to);
// How long the tracer spent observing, between a thread's earlier call and this one.
int64_t model_observing_time(const struct model *model, const struct call *call, int64_t since);
// How much of an interval lies in the analysed time.
int64_t model_in_scope(const struct model *model, int64_t from, int64_t to);
// A copy that shares all but its windows, which the caller frees: the analysed time within these
// intervals. They are disjoint, and in order.
struct model model_narrowed(const struct model *model, const struct interval *intervals,
                            uint32_t count);

struct busy_time {
    int64_t kernels, any; // with at least one kernel running, or one operation
};

// Of the analysed time in an interval.
struct busy_time model_busy_time(const struct model *model, int64_t from, int64_t to);
// The program's innermost NVTX range around a call, or NULL.
const struct range *model_enclosing_range(const struct model *model, const struct call *call);

static inline const struct call_type *call_type(const struct call *call)
{
    return call_type_of(call->id);
}

static inline enum call_role call_role(const struct call *call)
{
    return call_type(call)->role;
}

// When the call's work reached the driver.
static inline int64_t call_issue_time(const struct call *call)
{
    if (call->wait >= WAIT_OWN_START && call->reason != REASON_NOT_ISSUED)
        return call->start;
    return CLAMP(call->gpu_start, call->start, call->end);
}

// All zero for a call that has none.
static inline const struct arguments *model_arguments(const struct model *model,
                                                      const struct call *call)
{
    return &model->arguments[call->arguments];
}

// The index of the operation that started after so many others.
static inline uint32_t model_operation_in_time(const struct model *model, uint32_t rank)
{
    return model->operations_by_start ? model->operations_by_start[rank] : rank;
}

static inline uint32_t model_site(const struct model *model, const struct call *call)
{
    return model->sources[call->source].site;
}

static inline const struct origin *model_origin(const struct model *model, const struct call *call)
{
    return model->sources[call->source].origin;
}

static inline bool model_on_legacy(const struct model *model, const struct call *call)
{
    return call->stream != NONE && model->streams[call->stream].kind == TRACE_STREAM_LEGACY;
}

// A load that CUDA_MODULE_LOADING governs, and not one that the program asks the driver for.
static inline bool is_lazy_load(const struct model *model, const struct call *call)
{
    return call_role(call) == ROLE_LOAD && call->id != CALL_cuGraphInstantiate &&
           (call->id == CALL_cuFuncLoad || call->id == CALL_cudaFuncGetAttributes ||
            model_origin(model, call)->through_runtime);
}

static inline bool is_explicit_wait(const struct call *call)
{
    enum call_role role = call_role(call);
    return call->wait != WAIT_NONE && (role == ROLE_STREAM_SYNC || role == ROLE_EVENT_SYNC ||
                                       role == ROLE_DEVICE_SYNC || role_is_query(role));
}

// The record that it waits for or asks about, or NONE.
static inline uint32_t call_event(const struct call *call)
{
    return call->operation_count ? NONE : call->event;
}

static inline bool call_is_host_copy(const struct call *call)
{
    enum trace_direction direction = call->direction;
    return (call->marks & MARK_WORK) &&
           (direction == TRACE_HOST_TO_DEVICE || direction == TRACE_DEVICE_TO_HOST);
}

// These two are of an upload or a download.
static inline uint64_t model_host_address(const struct model *model, const struct call *copy)
{
    const struct arguments *arguments = model_arguments(model, copy);
    return copy->direction == TRACE_HOST_TO_DEVICE ? arguments->source : arguments->object;
}

static inline uint64_t model_device_address(const struct model *model, const struct call *copy)
{
    const struct arguments *arguments = model_arguments(model, copy);
    return copy->direction == TRACE_HOST_TO_DEVICE ? arguments->object : arguments->source;
}

// A kernel, a graph, a copy or a memset.
static inline bool call_gives_work(const struct call *call)
{
    enum call_role role = call_role(call);
    return (call->marks & MARK_WORK) && (role == ROLE_LAUNCH || role == ROLE_GRAPH_LAUNCH ||
                                         role == ROLE_COPY || role == ROLE_MEMSET);
}

// When it had returned, and its work had ended.
static inline int64_t call_completion(const struct call *call)
{
    return MAX(call->end, call->gpu_end);
}

// An upload or a fill, which later work is likely to use.
static inline bool call_prepares_data(const struct call *call)
{
    return call->direction == TRACE_FILL || call->direction == TRACE_HOST_TO_DEVICE;
}
