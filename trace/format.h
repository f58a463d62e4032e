// The bytes of a trace file. cctrace(5) describes them; nothing here may be renumbered or
// reordered. Times are nanoseconds of a clock that follows CLOCK_MONOTONIC. A record may grow at
// its tail in a minor version.
#pragma once

#include <stdint.h>

#define TRACE_MAGIC "\211CCT\r\n\032\n"

enum {
    TRACE_MAJOR = 1,
    TRACE_MINOR = 1,
    TRACE_BLOCK = 4096, // the header and every chunk start on a multiple of this
    TRACE_CHUNK_MAGIC = 0x4b4e4843,
    TRACE_MAX_CHUNK = 1 << 20,
    TRACE_RECORD_ALIGN = 8,
    TRACE_MAX_RECORD = 65528,
    TRACE_MAX_TEXT = 60000,
    TRACE_MAX_FRAMES = 128,
    TRACE_MAX_PYTHON_FRAMES = 1024, // besides those
    TRACE_MAX_BUFFERS = 64,
    TRACE_NOT_READY = 600, // what a query of unfinished work returns, in both APIs
};

// The last four fields change in place, so that they survive a full disk.
struct trace_header {
    char magic[8];
    uint16_t major, minor;
    uint32_t pid;
    uint64_t run_id;
    uint64_t start_ns;
    uint64_t start_unix_ns;
    uint64_t end_ns;       // 0 unless the process reached its exit handlers
    uint64_t end_size;     // the file's size then; a seal lies beyond it
    uint64_t lost_records; // made after recording had to stop
    uint32_t stop_errno;   // why it had to stop, or 0
    uint32_t reserved;
};

// One writer's run of records. The first record whose kind is 0 ends it.
struct trace_chunk {
    uint32_t magic;
    uint32_t size;
};

enum trace_kind {
    TRACE_FACT = 1,
    TRACE_STRING = 2,
    TRACE_MODULE = 3,
    TRACE_STACK = 4,
    TRACE_THREAD = 5,
    TRACE_THREAD_END = 6,
    TRACE_CALL = 7,
    TRACE_ASLEEP = 8,
    TRACE_STALL = 9,
    TRACE_RANGE_BEGIN = 10,
    TRACE_RANGE_END = 11,
    TRACE_SHAPE = 12,
    TRACE_KERNEL = 13,
    TRACE_TRANSFER = 14,
    TRACE_STREAM = 15,
    TRACE_CONTEXT = 16,
    TRACE_DEVICE = 17,
    TRACE_LINK = 18,
    TRACE_OVERHEAD = 19,
    TRACE_DROPPED = 20,
    TRACE_SEAL_BEGIN = 21,
    TRACE_SEAL_STRING = 22,
    TRACE_SEAL_FRAME = 23,
    TRACE_SEAL_END = 24,
    TRACE_STREAM_NAME = 25,
    TRACE_BUFFERS = 26,
    TRACE_WATCH = 27,
    TRACE_HASH = 28,
    TRACE_PYTHON_LINE = 29,
    TRACE_SAMPLE = 30,
    TRACE_KIND_LIMIT
};

struct trace_record {
    uint16_t kind;
    uint16_t size; // of the whole record, a multiple of TRACE_RECORD_ALIGN
};

// Something true of the whole run, as "key=value". A later value of a key replaces an earlier one.
struct trace_fact {
    struct trace_record head;
    uint32_t sequence;
    char text[];
};
#define TRACE_FACT_PROGRAM "program"
#define TRACE_FACT_COMMAND "command"
#define TRACE_FACT_DIRECTORY "directory"
#define TRACE_FACT_HOST "host"
#define TRACE_FACT_JOB "job"
#define TRACE_FACT_RANK "rank"
#define TRACE_FACT_TRACER "tracer"
#define TRACE_FACT_DRIVER "driver"
#define TRACE_FACT_CUPTI "cupti"                   // its version; absent from a host-only trace
#define TRACE_FACT_CUPTI_PROBLEM "cupti-problem"   // why GPU records are missing, and the remedy
#define TRACE_FACT_STACK_PROBLEM "stack-problem"   // likewise for stacks
#define TRACE_FACT_PYTHON_PROBLEM "python-problem" // and for Python's frames
#define TRACE_FACT_PYTHON "python"                 // the interpreter's version
#define TRACE_FACT_LATE "late"                     // CUDA was running before the tracer attached
#define TRACE_FACT_CAPTURE "capture"               // "profiler": only between start and stop calls
#define TRACE_FACT_WINDOW_START "window-start"     // a time, before which CUDA ran unrecorded
#define TRACE_FACT_WINDOW_END "window-end"         // a time, after which it did
#define TRACE_FACT_STOPPED "stopped"               // by `cctrace stop`, which reports on it
#define TRACE_FACT_CHECKSUM "checksum"             // "BYTES CRC" of the file's start, from sealing
#define TRACE_FACT_OBSERVE "observe"               // "all"; absent if only calls were recorded
#define TRACE_FACT_BUFFER_PROBLEM "buffer-problem" // why records of that kind are missing
#define TRACE_FACT_WATCH_PROBLEM "watch-problem"
#define TRACE_FACT_HASH_PROBLEM "hash-problem"
#define TRACE_FACT_SAMPLING "sampling"                // "auto" or "signal"; absent if it was off
#define TRACE_FACT_SAMPLER_PROBLEM "sampler-problem"  // why there are no samples, or no more
#define TRACE_FACT_CLOCK_PROBLEM "task-clock-problem" // why running native code was not sampled
#define TRACE_FACT_NO_PEER_COPIES "no-peer-copies"    // CUPTI stopped timing them, or never began
#define TRACE_FACT_ENV "env."                         // followed by a variable's name

// Strings, stacks, shapes and Python lines share one space of ids, in which 0 means none.
struct trace_string {
    struct trace_record head;
    uint32_t id;
    char text[];
};

// An address in a stack belongs to the module that covers it and has the greatest generation
// that does not exceed the stack's.
struct trace_module {
    struct trace_record head;
    uint32_t generation;
    uint64_t bias, start, end;
    uint8_t build_id_size;
    uint8_t build_id[39];
    char path[];
};

struct trace_stack {
    struct trace_record head;
    uint32_t id;
    uint32_t generation;
    uint32_t depth;
    uint64_t return_addresses[]; // innermost first
};

// Python's frames follow a stack's `depth` native ones to the end of the record, innermost first.
// Each is this tag, which no address has, with the id of a line in its lower half.
#define TRACE_PYTHON_ADDRESS (UINT64_C(1) << 62)
#define TRACE_PYTHON_ENTRY (UINT64_C(1) << 32) // native code called this frame

static inline int trace_is_python_address(uint64_t address)
{
    return (address & ~(TRACE_PYTHON_ENTRY | UINT32_MAX)) == TRACE_PYTHON_ADDRESS;
}

// With its Python frames.
static inline uint32_t trace_stack_whole_depth(const struct trace_stack *stack)
{
    uint32_t depth = stack->depth;
    while (depth - stack->depth < TRACE_MAX_PYTHON_FRAMES &&
           sizeof *stack + (depth + 1) * sizeof(uint64_t) <= stack->head.size &&
           trace_is_python_address(stack->return_addresses[depth]))
        depth++;
    return depth;
}

struct trace_python_line {
    struct trace_record head;
    uint32_t id;
    uint32_t file, function; // strings
    uint32_t line;
    uint32_t reserved;
};

// The calls, sleeps, stalls and thread ends that follow in this chunk belong to this thread.
struct trace_thread {
    struct trace_record head;
    uint32_t thread; // counts from 1 and, unlike tid, is never reused
    uint32_t tid;
    uint32_t reserved;
    uint64_t first_seen_ns;
    uint64_t cpu_before_ns; // CPU time that it had used by then
    char name[16];
};

// TRACE_THREAD_END: start equals end. TRACE_STALL: the tracer held the thread. TRACE_ASLEEP: of the
// call or the gap between calls that ends at end_ns, the thread spent end - start off the CPU.
struct trace_interval {
    struct trace_record head;
    uint32_t reserved;
    uint64_t start_ns, end_ns;
};

enum trace_call_flag {
    TRACE_CALL_LEGACY_STREAM = 1 << 0,
    TRACE_CALL_PER_THREAD_STREAM = 1 << 1,
    TRACE_CALL_OVERLAPS_PREVIOUS = 1 << 2, // a programmatic dependent launch
    TRACE_CALL_SAW_WRAPPER = 1 << 3,
    TRACE_CALL_SAW_RUNTIME = 1 << 4,
    TRACE_CALL_SAW_DRIVER = 1 << 5,
    TRACE_CALL_OBSERVED = 1 << 6, // buffer, watch and hash records may refer to it
};

enum trace_direction {
    TRACE_DIRECTION_UNKNOWN = 0,
    TRACE_HOST_TO_DEVICE = 1,
    TRACE_DEVICE_TO_HOST = 2,
    TRACE_DEVICE_TO_DEVICE = 3,
    TRACE_HOST_TO_HOST = 4,
    TRACE_PEER_TO_PEER = 5,
    TRACE_FILL = 6, // a memset
    TRACE_DIRECTION_LIMIT
};

// One call by the application, written on entry and completed in place on return.
// Launches and other calls with no arguments of interest end before `object`.
struct trace_call {
    struct trace_record head;
    uint16_t call;   // from calls.def
    uint16_t result; // the CUDA error code
    uint64_t start_ns;
    uint64_t end_ns; // 0 until it returns
    uint32_t stack;
    uint32_t correlation; // shared with the GPU records that it caused
    uint32_t stream;      // CUPTI's id, or without CUPTI a number made from the handle
    uint16_t context;
    uint16_t flags;

    uint64_t object; // the destination, allocation, handle, graph, pool, function or device
    uint64_t source; // of a copy
    uint64_t amount; // bytes; the polls folded into a query; a pool attribute's value
    uint32_t detail; // a copy's direction; the flags of a stream, event or device; an attribute
    int32_t
        priority; // of a new stream; or a peer copy's other contexts, source << 16 | destination
};
#define TRACE_CALL_SHORT_SIZE 40

// A push or pop has range 0 and nests within its thread and domain.
// TRACE_STREAM_NAME has the stream's handle for `range`.
struct trace_range {
    struct trace_record head;
    uint32_t thread;
    uint64_t time_ns;
    uint64_t range;
    uint32_t name, domain; // strings
};

// What the launches of one kernel have in common.
struct trace_shape {
    struct trace_record head;
    uint32_t id;
    uint32_t name; // a string, mangled
    uint32_t block[3];
    uint32_t registers;
    uint32_t static_shared, dynamic_shared;
    uint32_t cluster_blocks;
};

// Times are both 0 where the operation had not finished when CUPTI gave it up.
struct trace_operation {
    struct trace_record head;
    uint32_t correlation;
    uint64_t start_ns, end_ns;
    uint32_t stream;
    uint16_t context;
    uint16_t channel; // the hardware queue
};

// For `graph`: this is no kernel but a whole launch of one, which was not timed if it has no
// length.
#define TRACE_WHOLE_GRAPH UINT32_MAX

struct trace_kernel {
    struct trace_operation operation;
    uint32_t shape;
    uint32_t graph; // 0 outside graphs
    uint32_t grid_x;
    uint16_t grid_y, grid_z;
};

enum trace_memory {
    TRACE_MEMORY_UNKNOWN = 0,
    TRACE_MEMORY_PAGEABLE = 1,
    TRACE_MEMORY_PINNED = 2,
    TRACE_MEMORY_DEVICE = 3,
    TRACE_MEMORY_MANAGED = 4,
    TRACE_MEMORY_LIMIT
};

struct trace_transfer {
    struct trace_operation operation;
    uint64_t bytes;
    uint32_t graph;
    uint8_t direction;
    uint8_t source_memory, destination_memory;
    uint8_t reserved;
};

enum trace_stream_kind {
    TRACE_STREAM_UNKNOWN = 0,
    TRACE_STREAM_BLOCKING = 1,
    TRACE_STREAM_NON_BLOCKING = 2,
    TRACE_STREAM_LEGACY = 3,
};

struct trace_stream {
    struct trace_record head;
    uint32_t stream;
    uint32_t context;
    uint32_t kind;
    int32_t priority;
    uint32_t correlation;
};

struct trace_context {
    struct trace_record head;
    uint32_t context;
    uint32_t device;
    uint32_t legacy_stream;
    uint32_t parent;          // of a green context, else 0
    uint32_t multiprocessors; // likewise
};

struct trace_device {
    struct trace_record head;
    uint32_t device;
    uint8_t uuid[16];
    uint64_t memory_bytes;
    uint64_t memory_bytes_per_second;
    uint32_t major, minor;
    uint32_t multiprocessors;
    uint32_t copy_engines;
    uint32_t warps_per_multiprocessor, blocks_per_multiprocessor;
    uint32_t registers_per_multiprocessor, shared_per_multiprocessor;
    char name[];
};

enum trace_link_flag {
    TRACE_LINK_MPS = 1 << 0,
    TRACE_LINK_HOST_PAGE_TABLES = 1 << 1,
    TRACE_LINK_INTEGRATED = 1 << 2,
};

// What the driver and the system add to the device with this uuid. 0 means unknown.
struct trace_link {
    struct trace_record head;
    uint32_t flags;
    uint8_t uuid[16];
    uint32_t megatransfers_per_second, lanes;
    uint32_t reserved_shared_per_block;
    uint32_t ordinal;
};

enum trace_overhead_kind {
    TRACE_OVERHEAD_TRACER = 1,
    TRACE_OVERHEAD_JIT = 2,
    TRACE_OVERHEAD_MODULE_LOAD = 3,
    TRACE_OVERHEAD_FUNCTION_LOAD = 4,
    TRACE_OVERHEAD_QUEUE_FULL = 5,
};

struct trace_overhead {
    struct trace_record head;
    uint32_t kind;
    uint64_t start_ns, end_ns;
    uint32_t correlation;
    uint32_t tid; // 0 if it belongs to no thread
};

// CUPTI had no room for this many records.
struct trace_dropped {
    struct trace_record head;
    uint32_t reserved;
    uint64_t count;
};

// An argument that points into memory which CUDA knows.
struct trace_buffer {
    uint64_t address;
    uint64_t allocation;        // where that starts
    uint16_t parameter, offset; // its place among the arguments
    uint8_t memory;
    uint8_t reserved[3];
};

enum {
    TRACE_BUFFERS_INCOMPLETE = 1 << 0,
    // What `parameter` is in a graph's copy or memset, which has no kernel.
    TRACE_NODE_DESTINATION = 0,
    TRACE_NODE_SOURCE = 1
};

// Of a launch, or of one node of a graph that the call instantiated. `count` buffers follow.
struct trace_buffers {
    struct trace_record head;
    uint32_t correlation;
    uint32_t kernel; // a string, mangled
    uint16_t parameters;
    uint8_t count;
    uint8_t flags;
};

enum trace_watch_end {
    TRACE_WATCH_GIVEN_UP = 0,
    TRACE_WATCH_TOUCHED = 1,
    TRACE_WATCH_OVERWRITTEN = 2, // by a later copy, or given to a later kernel
    TRACE_WATCH_COPIED = 3,      // it became a copy's source
    TRACE_WATCH_END_LIMIT
};

enum trace_watch_flag {
    TRACE_WATCH_WHOLE = 1 << 0,    // every byte was watched
    TRACE_WATCH_IN_CALL = 1 << 1,  // it was touched inside a CUDA call
    TRACE_WATCH_REPEATED = 1 << 2, // again and again, by one instruction
};

// From the end of a call until end_ns, its thread did not touch the ends of the call's host buffer.
// For an upload only writes count.
struct trace_watch {
    struct trace_record head;
    uint32_t correlation;
    uint64_t address;
    uint64_t end_ns;
    uint32_t stack; // that touched it: one frame, or two from within the C library
    uint8_t end;
    uint8_t flags;
    uint16_t reserved;
};

// Of the host's side of a copy. Hashes compare only within one trace.
struct trace_hash {
    struct trace_record head;
    uint32_t correlation;
    uint64_t sample;
    uint64_t whole; // 0 if there is none
};

// What a sampled thread was doing. All but the first are blocked in a system call.
enum trace_host_state {
    TRACE_HOST_RUNNING = 0,
    TRACE_HOST_FILE = 1, // reading or writing a file, a pipe or a socket
    TRACE_HOST_LOCK = 2, // a futex: a lock, a queue, or another thread's end
    TRACE_HOST_POLL = 3,
    TRACE_HOST_SLEEP = 4,
    TRACE_HOST_CHILD = 5,
    TRACE_HOST_BLOCKED = 6, // in any other way
    TRACE_HOST_STATE_LIMIT
};

// A prime, so as not to keep step with a loop.
#define TRACE_SAMPLE_PERIOD_NS 3999971

// So many periods of a thread's time outside CUDA calls. Several are one unbroken wait.
struct trace_sample {
    struct trace_record head;
    uint32_t thread;
    uint64_t time_ns; // of the first
    uint32_t stack;   // its innermost address is one past the instruction
    uint16_t periods;
    uint8_t state;
    uint8_t reserved;
};
