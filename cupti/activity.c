// The loaded CUPTI emits its own newest structures. They grow only at the tail, so each is read
// through the CUDA 13 declaration, and fields that 12.1 lacks are gated by version.
#include "cupti/activity.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/intern.h"
#include "recorder/thread.h"

#define COUNT(table) (sizeof(table) / sizeof *(table))
#define LOOK_UP(table, index) ((size_t)(index) < COUNT(table) ? (table)[index] : 0)
#define OPERATION(from)                                                                         \
    {                                                                                           \
        .correlation = (from)->correlationId, .start_ns = (from)->start, .end_ns = (from)->end, \
        .stream = (from)->streamId, .context = (uint16_t)(from)->contextId,                     \
        .channel = (uint16_t)(from)->channelID                                                  \
    }

static const uint8_t directions[] = {
    [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = TRACE_HOST_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = TRACE_HOST_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = TRACE_DEVICE_TO_HOST,
    [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = TRACE_DEVICE_TO_HOST,
    [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = TRACE_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = TRACE_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = TRACE_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = TRACE_DEVICE_TO_DEVICE,
    [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = TRACE_HOST_TO_HOST,
    [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = TRACE_PEER_TO_PEER,
};

static const uint8_t memories[] = {
    [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = TRACE_MEMORY_PAGEABLE,
    [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = TRACE_MEMORY_PINNED,
    [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = TRACE_MEMORY_DEVICE,
    [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = TRACE_MEMORY_DEVICE,
    [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = TRACE_MEMORY_DEVICE,
    [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = TRACE_MEMORY_MANAGED,
    [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = TRACE_MEMORY_MANAGED,
};

static const uint8_t stream_kinds[] = {
    [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT] = TRACE_STREAM_BLOCKING,
    [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING] = TRACE_STREAM_NON_BLOCKING,
    [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL] = TRACE_STREAM_LEGACY,
};

// Records arrive within a flush or two of their calls, so only recent windows matter.
static struct window {
    _Atomic uint32_t first, last;
} windows[256];
static atomic_uint window_count;

void activity_capture_from(uint32_t correlation)
{
    struct window *window = &windows[window_count % COUNT(windows)];
    if (window->last == UINT32_MAX)
        return;
    window->first = correlation;
    window->last = UINT32_MAX;
}

void activity_capture_until(uint32_t correlation)
{
    struct window *window = &windows[window_count % COUNT(windows)];
    if (window->last != UINT32_MAX)
        return;
    window->last = correlation;
    window_count++;
}

static bool is_captured(uint32_t correlation)
{
    for (size_t i = 0; session.follows_profiler && i < COUNT(windows); i++)
        if (correlation > windows[i].first && correlation < windows[i].last)
            return true;
    return !session.follows_profiler;
}

static uint32_t record_shape(struct trace_shape shape)
{
    shape.id = intern(&shape, sizeof shape, TRACE_SHAPE);
    if (!intern_is_written(shape.id)) {
        thread_record(TRACE_SHAPE, &shape, sizeof shape, NULL);
        intern_mark_written(shape.id);
    }
    return shape.id;
}

static void record_kernel(const void *record)
{
    const CUpti_ActivityKernel9 *from = record;
    if (!is_captured(from->correlationId))
        return;
    struct trace_shape shape = {
        .name = intern_string(from->name),
        .block = {(uint32_t)from->blockX, (uint32_t)from->blockY, (uint32_t)from->blockZ},
        .registers = from->registersPerThread,
        .static_shared = (uint32_t)from->staticSharedMemory,
        .dynamic_shared = (uint32_t)from->dynamicSharedMemory,
        .cluster_blocks = from->clusterX * from->clusterY * from->clusterZ};
    struct trace_kernel kernel = {OPERATION(from),       record_shape(shape),
                                  from->graphId,         (uint32_t)from->gridX,
                                  (uint16_t)from->gridY, (uint16_t)from->gridZ};
    thread_record(TRACE_KERNEL, &kernel, sizeof kernel, NULL);
}

// CUPTI does not tell its hardware queue, so it gets one that only its stream has.
void activity_record_graph(struct trace_operation launch)
{
    launch.channel = (uint16_t)~launch.stream;
    struct trace_kernel whole = {
        launch, record_shape((struct trace_shape){.name = intern_string("a graph")}),
        TRACE_WHOLE_GRAPH};
    thread_record(TRACE_KERNEL, &whole, sizeof whole, NULL);
}

static void record_graph(const void *record)
{
    const CUpti_ActivityGraphTrace2 *from = record;
    activity_record_graph((struct trace_operation){.correlation = from->correlationId,
                                                   .start_ns = from->start,
                                                   .end_ns = from->end,
                                                   .stream = from->streamId,
                                                   .context = (uint16_t)from->contextId});
}

static void record_transfer(const struct trace_transfer *transfer)
{
    if (is_captured(transfer->operation.correlation))
        thread_record(TRACE_TRANSFER, transfer, sizeof *transfer, NULL);
}

#define COPY(from)                                                                              \
    (struct trace_transfer)                                                                     \
    {                                                                                           \
        OPERATION(from), (from)->bytes, (from)->graphId, LOOK_UP(directions, (from)->copyKind), \
            LOOK_UP(memories, (from)->srcKind), LOOK_UP(memories, (from)->dstKind)              \
    }

static void record_copy(const void *record)
{
    const CUpti_ActivityMemcpy5 *from = record;
    record_transfer(&COPY(from));
}

static void record_peer_copy(const void *record)
{
    const CUpti_ActivityMemcpyPtoP4 *from = record;
    record_transfer(&COPY(from));
}

static void record_memset(const void *record)
{
    const CUpti_ActivityMemset4 *from = record;
    record_transfer(&(struct trace_transfer){OPERATION(from), from->bytes, from->graphId,
                                             TRACE_FILL, TRACE_MEMORY_UNKNOWN,
                                             LOOK_UP(memories, from->memoryKind)});
}

static void record_stream(const void *record)
{
    const CUpti_ActivityStream *from = record;
    struct trace_stream stream = {.stream = from->streamId,
                                  .context = from->contextId,
                                  .kind = LOOK_UP(stream_kinds, from->flag),
                                  .priority = (int32_t)from->priority,
                                  .correlation = from->correlationId};
    thread_record(TRACE_STREAM, &stream, sizeof stream, NULL);
}

static void record_context(const void *record)
{
    const CUpti_ActivityContext3 *from = record;
    struct trace_context context = {
        .context = from->contextId, .device = from->deviceId, .legacy_stream = from->nullStreamId};
    if (cupti.version >= CUPTI_12_4 && from->isGreenContext) {
        context.parent = from->parentContextId;
        context.multiprocessors = from->numMultiprocessors;
    }
    thread_record(TRACE_CONTEXT, &context, sizeof context, NULL);
}

static void record_green_context(const void *record)
{
    const struct green_context_record *from = record;
    struct trace_context context = {.context = from->contextId,
                                    .device = from->deviceId,
                                    .parent = from->parentContextId,
                                    .multiprocessors = from->numMultiprocessors};
    thread_record(TRACE_CONTEXT, &context, sizeof context, NULL);
}

static void record_device(const void *record)
{
    const CUpti_ActivityDevice4 *from = record;
    struct trace_device device = {
        .device = from->id,
        .memory_bytes = from->globalMemorySize,
        .memory_bytes_per_second = from->globalMemoryBandwidth * 1000,
        .major = from->computeCapabilityMajor,
        .minor = from->computeCapabilityMinor,
        .multiprocessors = from->numMultiprocessors,
        .copy_engines = from->numMemcpyEngines,
        .warps_per_multiprocessor = from->maxWarpsPerMultiprocessor,
        .blocks_per_multiprocessor = from->maxBlocksPerMultiprocessor,
        .registers_per_multiprocessor = from->maxRegistersPerMultiprocessor,
        .shared_per_multiprocessor = from->maxSharedMemoryPerMultiprocessor};
    memcpy(device.uuid, from->isMigEnabled ? &from->migUuid : &from->uuid, sizeof device.uuid);
    if (from->isCudaVisible)
        thread_record(TRACE_DEVICE, &device, sizeof device, from->name ? from->name : "");
}

static enum trace_overhead_kind overhead_kind(CUpti_ActivityOverheadKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER:
        return TRACE_OVERHEAD_JIT;
    case CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING:
        return TRACE_OVERHEAD_MODULE_LOAD;
    case CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING:
        return TRACE_OVERHEAD_FUNCTION_LOAD;
    case CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL:
        return TRACE_OVERHEAD_QUEUE_FULL;
    default:
        return TRACE_OVERHEAD_TRACER;
    }
}

static void record_overhead(const void *record)
{
    const CUpti_ActivityOverhead3 *from = record;
    bool on_thread = from->objectKind == CUPTI_ACTIVITY_OBJECT_THREAD;
    struct trace_overhead overhead = {.kind = overhead_kind(from->overheadKind),
                                      .start_ns = from->start,
                                      .end_ns = from->end,
                                      .correlation =
                                          cupti.version >= CUPTI_12_4 ? from->correlationId : 0,
                                      .tid = on_thread ? from->objectId.pt.threadId : 0};
    // Each of our own flushes leaves one, and would make an idle program's trace grow.
    bool is_our_flush =
        from->overheadKind == CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH && !overhead.correlation;
    if (!(session.follows_profiler && session.paused) && !is_our_flush)
        thread_record(TRACE_OVERHEAD, &overhead, sizeof overhead, NULL);
    if (cupti.version >= CUPTI_13_0)
        free(from->overheadData);
}

static void record_compilation(const void *record)
{
    const CUpti_ActivityJit *from = record;
    struct trace_overhead overhead = {.kind = TRACE_OVERHEAD_JIT,
                                      .start_ns = from->start,
                                      .end_ns = from->end,
                                      .correlation = from->correlationId};
    if (from->jitOperationType == CUPTI_ACTIVITY_JIT_OPERATION_COMPILE)
        thread_record(TRACE_OVERHEAD, &overhead, sizeof overhead, NULL);
}

static void (*const recorders[])(const void *record) = {
    [CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = record_kernel,
    [CUPTI_ACTIVITY_KIND_GRAPH_TRACE] = record_graph,
    [CUPTI_ACTIVITY_KIND_MEMCPY] = record_copy,
    [CUPTI_ACTIVITY_KIND_MEMCPY2] = record_peer_copy,
    [CUPTI_ACTIVITY_KIND_MEMSET] = record_memset,
    [CUPTI_ACTIVITY_KIND_STREAM] = record_stream,
    [CUPTI_ACTIVITY_KIND_CONTEXT] = record_context,
    [KIND_GREEN_CONTEXT] = record_green_context,
    [CUPTI_ACTIVITY_KIND_DEVICE] = record_device,
    [CUPTI_ACTIVITY_KIND_OVERHEAD] = record_overhead,
    [CUPTI_ACTIVITY_KIND_JIT] = record_compilation,
};

void activity_record(const CUpti_Activity *record)
{
    if ((size_t)record->kind < COUNT(recorders) && recorders[record->kind])
        recorders[record->kind](record);
}
