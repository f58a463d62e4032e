// What the GPU ran, the driver's and the profiler's own work, and the devices and streams.
#include <string.h>

#include "analyzer/base/units.h"
#include "analyzer/nsys/process.h"
#include "analyzer/symbols/symbols.h"

#define OPERATION_COLUMNS "globalPid start end correlationId streamId contextId deviceId"
#define LOOKED_UP(table, index) \
    ((uint64_t)(index) < G_N_ELEMENTS(table) ? (table)[(uint64_t)(index)] : 0)

// By the export's numbers, which for memory are one lower than CUPTI's.
static const uint8_t memories[] = {
    TRACE_MEMORY_PAGEABLE, TRACE_MEMORY_PINNED, TRACE_MEMORY_DEVICE,  TRACE_MEMORY_DEVICE,
    TRACE_MEMORY_MANAGED,  TRACE_MEMORY_DEVICE, TRACE_MEMORY_MANAGED,
};
static const uint8_t directions[] = {
    [1] = TRACE_HOST_TO_DEVICE,   [2] = TRACE_DEVICE_TO_HOST,   [3] = TRACE_HOST_TO_DEVICE,
    [4] = TRACE_DEVICE_TO_HOST,   [5] = TRACE_DEVICE_TO_DEVICE, [6] = TRACE_DEVICE_TO_DEVICE,
    [7] = TRACE_DEVICE_TO_DEVICE, [8] = TRACE_DEVICE_TO_DEVICE, [9] = TRACE_HOST_TO_HOST,
    [10] = TRACE_PEER_TO_PEER,
};
static const uint8_t driver_overheads[] = {
    [2] = TRACE_OVERHEAD_JIT,
    [6] = TRACE_OVERHEAD_MODULE_LOAD,
    [7] = TRACE_OVERHEAD_FUNCTION_LOAD,
    [8] = TRACE_OVERHEAD_QUEUE_FULL,
};
enum {
    FIRST_MIGRATION = 11, // of the kinds of copy
    LAST_MIGRATION = 13
};

static uint8_t memory_in(const struct rows *row, const char *column)
{
    return row_has(row, column) ? LOOKED_UP(memories, row_integer(row, column)) : 0;
}

// The file names no hardware queue, so each stream is taken to have one to itself.
static struct trace_operation read_operation(struct process *process, const struct rows *row)
{
    struct trace_operation operation = {.start_ns = process_time(process, row, "start"),
                                        .end_ns = process_time(process, row, "end"),
                                        .stream = (uint32_t)row_integer(row, "streamId"),
                                        .context = (uint16_t)row_integer(row, "contextId")};
    operation.channel = (uint16_t)operation.stream;
    g_hash_table_insert(process->devices, GUINT_TO_POINTER(operation.context),
                        GUINT_TO_POINTER((uint32_t)row_integer(row, "deviceId")));
    struct held_call *call = process_call(process, row);
    if (!call)
        return operation;
    operation.correlation = call->record.correlation;
    if (!call->gpu_start || operation.start_ns < call->gpu_start) {
        call->gpu_start = operation.start_ns;
        call->record.stream = operation.stream;
        call->record.context = operation.context;
    }
    call->gpu_end = MAX(call->gpu_end, operation.end_ns);
    return operation;
}

static uint32_t shape_id(struct process *process, struct trace_shape shape)
{
    bool is_new;
    shape.id = process_id(process, &shape, sizeof shape, &is_new);
    if (is_new)
        trace_write(&process->writer, TRACE_SHAPE, &shape, sizeof shape);
    return shape.id;
}

static void read_kernel(struct process *process, const struct rows *row)
{
    const char *mangled = row_string(row, "mangledName"), *whole = row_string(row, "demangledName");
    g_autofree char *name = mangled || !whole ? NULL : symbols_without_signature(whole);
    struct trace_shape shape = {
        .name = process_string(process, mangled ? mangled : name),
        .block = {(uint32_t)row_integer(row, "blockX"), (uint32_t)row_integer(row, "blockY"),
                  (uint32_t)row_integer(row, "blockZ")},
        .registers = (uint32_t)row_integer(row, "registersPerThread"),
        .static_shared = (uint32_t)row_integer(row, "staticSharedMemory"),
        .dynamic_shared = (uint32_t)row_integer(row, "dynamicSharedMemory")};
    struct trace_kernel kernel = {read_operation(process, row), shape_id(process, shape),
                                  .grid_x = (uint32_t)row_integer(row, "gridX"),
                                  .grid_y = (uint16_t)row_integer(row, "gridY"),
                                  .grid_z = (uint16_t)row_integer(row, "gridZ")};
    trace_write(&process->writer, TRACE_KERNEL, &kernel, sizeof kernel);
    struct held_call *launch = process_call(process, row);
    if (launch)
        launch->kernel = shape.name;
}

// By default Nsight Systems times a graph as a whole. It is then one kernel, of unknown size.
static void read_graph(struct process *process, const struct rows *row)
{
    struct trace_shape shape = {.name = process_string(process, "a graph")};
    struct trace_kernel kernel = {read_operation(process, row), shape_id(process, shape)};
    trace_write(&process->writer, TRACE_KERNEL, &kernel, sizeof kernel);
}

static void read_copy(struct process *process, const struct rows *row)
{
    int64_t kind = row_integer(row, "copyKind");
    // Pages migrate while a kernel or the host waits for them, and belong to no call or stream.
    if (kind >= FIRST_MIGRATION && kind <= LAST_MIGRATION) {
        process->migration_ns += (uint64_t)(row_integer(row, "end") - row_integer(row, "start"));
        return;
    }
    struct trace_transfer copy = {read_operation(process, row), (uint64_t)row_integer(row, "bytes"),
                                  .direction = LOOKED_UP(directions, kind),
                                  .source_memory = memory_in(row, "srcKind"),
                                  .destination_memory = memory_in(row, "dstKind")};
    process->has_pinned_copies |=
        copy.source_memory == TRACE_MEMORY_PINNED || copy.destination_memory == TRACE_MEMORY_PINNED;
    trace_write(&process->writer, TRACE_TRANSFER, &copy, sizeof copy);
}

static void read_memset(struct process *process, const struct rows *row)
{
    struct trace_transfer fill = {read_operation(process, row), (uint64_t)row_integer(row, "bytes"),
                                  .direction = TRACE_FILL,
                                  .destination_memory = memory_in(row, "memKind")};
    trace_write(&process->writer, TRACE_TRANSFER, &fill, sizeof fill);
}

static void read_overhead(struct process *process, const struct rows *row)
{
    const struct held_call *call = process_call(process, row);
    struct trace_overhead overhead = {
        .kind = LOOKED_UP(driver_overheads, row_integer(row, "overheadType")),
        .start_ns = process_time(process, row, "start"),
        .end_ns = process_time(process, row, "end"),
        .correlation = call ? call->record.correlation : 0,
        .tid = row_tid(row, "globalTid")};
    struct trace_interval stall = {.start_ns = overhead.start_ns, .end_ns = overhead.end_ns};
    if (overhead.kind)
        trace_write(&process->writer, TRACE_OVERHEAD, &overhead, sizeof overhead);
    else if (g_hash_table_contains(process->threads, GUINT_TO_POINTER(overhead.tid)))
        process_write_for(process, overhead.tid, TRACE_STALL, &stall, sizeof stall);
}

static const struct table {
    const char *name, *owner, *columns; // `owner` is the column that names the process
    void (*read)(struct process *process, const struct rows *row);
} tables[] = {
    {"CUPTI_ACTIVITY_KIND_KERNEL", "globalPid",
     OPERATION_COLUMNS " mangledName? demangledName gridX gridY gridZ blockX blockY blockZ"
                       " registersPerThread staticSharedMemory dynamicSharedMemory",
     read_kernel},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "globalPid", OPERATION_COLUMNS, read_graph},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", "globalPid", OPERATION_COLUMNS " bytes copyKind srcKind dstKind",
     read_copy},
    {"CUPTI_ACTIVITY_KIND_MEMSET", "globalPid", OPERATION_COLUMNS " bytes memKind?", read_memset},
    {"CUPTI_ACTIVITY_KIND_OVERHEAD", "globalTid",
     "globalTid start end correlationId? overheadType?", read_overhead},
    {"PROFILER_OVERHEAD", "globalTid", "globalTid start end correlationId? overheadType?",
     read_overhead},
};

static void read_streams(struct import *import)
{
    FOR_ROWS (row, &import->database, "TARGET_INFO_CUDA_STREAM",
              "processId streamId contextId priority flag") {
        struct process *process = process_with_pid(import, row_integer(&row, "processId"));
        struct trace_stream stream = {.stream = (uint32_t)row_integer(&row, "streamId"),
                                      .context = (uint16_t)row_integer(&row, "contextId"),
                                      .kind = (uint32_t)row_integer(&row, "flag"),
                                      .priority = (int32_t)row_integer(&row, "priority")};
        if (!process)
            continue;
        if (stream.kind == TRACE_STREAM_LEGACY)
            g_hash_table_insert(process->legacy, GUINT_TO_POINTER(stream.context),
                                GUINT_TO_POINTER(stream.stream));
        trace_write(&process->writer, TRACE_STREAM, &stream, sizeof stream);
    }
}

// The file numbers the machine's GPUs, and a process those that it may see.
static void read_devices(struct import *import, struct process *process)
{
    g_autoptr(GHashTable) ordinals = g_hash_table_new(NULL, NULL);
    FOR_ROWS (row, &import->database, "TARGET_INFO_CUDA_DEVICE", "pid gpuId cudaId")
        if (row_integer(&row, "pid") == process->pid)
            g_hash_table_insert(ordinals, GSIZE_TO_POINTER(row_integer(&row, "gpuId")),
                                GSIZE_TO_POINTER(row_integer(&row, "cudaId")));
    FOR_ROWS (row, &import->database, "TARGET_INFO_GPU",
              "id cuDevice? name smCount? asyncEngines? computeMajor? computeMinor? maxWarpsPerSm?"
              " maxBlocksPerSm? maxRegistersPerSm? maxShmemPerSm?") {
        void *ordinal = GSIZE_TO_POINTER(row_integer(&row, "cuDevice"));
        if (g_hash_table_size(ordinals)
                ? !g_hash_table_lookup_extended(ordinals, GSIZE_TO_POINTER(row_integer(&row, "id")),
                                                NULL, &ordinal)
                : !row_has(&row, "cuDevice"))
            continue;
        struct trace_device device = {
            .device = GPOINTER_TO_UINT(ordinal),
            .major = (uint32_t)row_integer(&row, "computeMajor"),
            .minor = (uint32_t)row_integer(&row, "computeMinor"),
            .multiprocessors = (uint32_t)row_integer(&row, "smCount"),
            .copy_engines = (uint32_t)row_integer(&row, "asyncEngines"),
            .warps_per_multiprocessor = (uint32_t)row_integer(&row, "maxWarpsPerSm"),
            .blocks_per_multiprocessor = (uint32_t)row_integer(&row, "maxBlocksPerSm"),
            .registers_per_multiprocessor = (uint32_t)row_integer(&row, "maxRegistersPerSm"),
            .shared_per_multiprocessor = (uint32_t)row_integer(&row, "maxShmemPerSm")};
        trace_write_text(&process->writer, TRACE_DEVICE, &device, sizeof device,
                         row_text(&row, "name"));
    }
}

static void write_context(void *context, void *device, void *data)
{
    struct trace_context record = {.context = GPOINTER_TO_UINT(context),
                                   .device = GPOINTER_TO_UINT(device)};
    trace_write(&((struct process *)data)->writer, TRACE_CONTEXT, &record, sizeof record);
}

void import_gpu(struct import *import)
{
    for (const struct table *table = tables; table < tables + G_N_ELEMENTS(tables); table++)
        FOR_ROWS (row, &import->database, table->name, table->columns) {
            struct process *process = row_process(import, &row, table->owner);
            if (process)
                table->read(process, &row);
        }
    read_streams(import);
    for (guint i = 0; i < import->processes->len; i++) {
        struct process *process = import->processes->pdata[i];
        g_hash_table_foreach(process->devices, write_context, process);
        read_devices(import, process);
    }
}
