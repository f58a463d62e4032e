// A trace as the analysis sees it: calls joined to their GPU work, each with the reason why that
// work started no earlier and with what the call itself waited for.
// Times are nanoseconds since the trace began. All references are indices, or NONE.
#pragma once

#include <glib.h>

#include "analyzer/libraries/libraries.h"
#include "trace/calls.h"
#include "trace/cures.h"
#include "trace/format.h"

#define NONE UINT32_MAX
#define US INT64_C(1000)
#define MS INT64_C(1000000)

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
    MARK_BEHIND_LOAD = 1 << 10, // started after the last first launch in its context had
};

struct call {
    int64_t start, end;
    int64_t gpu_start, gpu_end; // with MARK_WORK; inferred where there are no operations
    uint32_t thread, stream;    // the stream may be NONE
    uint32_t source;
    uint32_t arguments; // see model_arguments
    uint32_t first_operation, operation_count;
    uint32_t blocker; // the call whose work `reason` refers to
    uint32_t awaited; // the call whose work ended this one's wait last
    uint32_t event;   // the record that an event wait, sync or query refers to
    uint32_t correlation;
    uint16_t id, result; // enum call_id, and the CUDA error
    uint16_t flags;      // enum trace_call_flag
    uint16_t marks;
    uint16_t context;
    uint8_t reason, wait;
    uint8_t direction; // enum trace_direction, of a copy or memset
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
    uint8_t direction;   // enum trace_direction
    uint8_t host_memory; // enum trace_memory, of the transfer's host side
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
};

// One place in the program; see origin.key.
struct site {
    const struct origin *origin; // of its first call
    uint32_t first_call;         // in site_calls
    uint32_t call_count;
};

struct stream {
    uint32_t id; // as CUPTI and Nsight number it
    uint32_t context;
    enum trace_stream_kind kind;
    bool per_thread;
    int32_t priority;
    uint32_t created_by; // a call
    char *label;         // "stream 13", "default stream", "thread 4121's stream"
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
    double link_bytes_per_ns;                        // raw; 0 if unknown
};

struct thread {
    uint32_t id, tid;
    char *name;
    int64_t end; // 0 if it was not seen to end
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
};

#define MODEL_ARRAY(type, name) \
    type *name##s;              \
    uint32_t name##_count

struct model {
    char *path;
    struct trace_header header;
    GHashTable *facts;
    struct symbols *symbols;
    struct libraries *libraries;
    GStringChunk *strings;

    MODEL_ARRAY(struct call, call);           // in the order in which they reached the driver
    MODEL_ARRAY(struct operation, operation); // by call, then by start; those with no call last
    MODEL_ARRAY(struct arguments, argument);
    MODEL_ARRAY(struct shape, shape);
    MODEL_ARRAY(struct source, source);
    MODEL_ARRAY(struct site, site);
    MODEL_ARRAY(struct stream, stream);
    MODEL_ARRAY(struct context, context);
    MODEL_ARRAY(struct device, device);
    MODEL_ARRAY(struct thread, thread);
    MODEL_ARRAY(struct range, range); // by start
    MODEL_ARRAY(struct load, load);
    MODEL_ARRAY(struct interval, sleep);  // off the CPU; by thread, then by start
    MODEL_ARRAY(struct interval, stall);  // held by the tracer; likewise
    MODEL_ARRAY(struct interval, window); // the analysed time; `thread` ends it, if any does
    uint32_t *site_calls;                 // call indices, by site
    uint32_t *operations_by_start;
    uint32_t kernel_count;

    int64_t end;     // of the last thing recorded
    int64_t elapsed; // the windows' total
    bool explicit_scope;
    bool has_gpu_records; // false for a host-only trace
    bool launch_blocking, uses_managed_memory;
    bool cut; // the file is shorter than it was
    uint64_t dropped_records, unknown_records, damaged_places;
};

// The error starts with the path.
struct model *model_load(const char *path, const struct model_options *options, GError **error);
void model_free(struct model *model);

// NULL if the trace lacks it. `key` is a TRACE_FACT_ name.
const char *model_fact(const struct model *model, const char *key);
// Whether the library was asked for this cure, and applied it. `name` is a CURE_ name.
bool model_has_cure(const struct model *model, const char *name);
// As the program's author wrote it: a <<<>>> launch is cudaLaunchKernel.
const char *model_call_name(const struct model *model, const struct call *call);
// A kernel's name, or "upload", "download", "memset" and the like.
const char *model_operation_name(const struct model *model, const struct operation *operation);
// The same for all that a call put in its stream.
const char *model_work_name(const struct model *model, const struct call *call);
uint64_t model_bytes(const struct model *model, const struct call *call);
// Events take no time: the work that one waited behind, or the call itself if it is work.
const struct call *model_work_behind(const struct model *model, const struct call *call);
// How long the call held the host for unfinished GPU work.
int64_t model_waited(const struct model *model, const struct call *call);
int64_t model_asleep(const struct model *model, uint32_t thread, int64_t from, int64_t to);
int64_t model_stalled(const struct model *model, uint32_t thread, int64_t from, int64_t to);
// How much of an interval lies in the analysed time.
int64_t model_in_scope(const struct model *model, int64_t from, int64_t to);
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

// An upload or a fill, which later work is likely to use.
static inline bool call_prepares_data(const struct call *call)
{
    return call->direction == TRACE_FILL || call->direction == TRACE_HOST_TO_DEVICE;
}
