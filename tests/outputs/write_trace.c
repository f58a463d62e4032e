// write_trace PATH STEPS NAME SOURCE_FILE
// Writes the sealed trace of an imagined program, with NAME wherever a program can choose the text.
// Each step launches a 1 ms kernel on one of four streams, and downloads its result into pageable
// memory. With an empty SOURCE_FILE the program has no debug information.
#include <glib.h>
#include <stdio.h>

#include "trace/calls.h"
#include "trace/seal.h"
#include "trace/writer.h"

enum {
    US = 1000,
    BEGIN = 1000 * US,
    STREAMS = 4,
    FIRST_STREAM = 13,
    MODULE_START = 0x400000,
};

enum id {
    NAME = 1,
    SHAPE,
    LAUNCH_STACK,
    COPY_STACK
};

static struct trace_writer writer;

#define WRITE(kind, type, ...) \
    trace_write(&writer, kind, &(struct type){__VA_ARGS__}, sizeof(struct type))
#define WRITE_TEXT(kind, type, text, ...) \
    trace_write_text(&writer, kind, &(struct type){__VA_ARGS__}, sizeof(struct type), text)

static uint64_t address_of(enum id stack)
{
    return MODULE_START + 0x100 * stack;
}

static void write_setting(const char *name)
{
    const char *const keys[] = {TRACE_FACT_PROGRAM, TRACE_FACT_COMMAND, TRACE_FACT_HOST,
                                TRACE_FACT_RANK};
    for (uint32_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *fact = g_strconcat(keys[i], "=", name, NULL);
        WRITE_TEXT(TRACE_FACT, trace_fact, fact, .sequence = i);
    }
    WRITE_TEXT(TRACE_FACT, trace_fact, TRACE_FACT_CUPTI "=130000", .sequence = G_N_ELEMENTS(keys));
    WRITE_TEXT(TRACE_STRING, trace_string, name, .id = NAME);
    WRITE_TEXT(TRACE_MODULE, trace_module, name, .bias = MODULE_START, .start = MODULE_START,
               .end = 2 * MODULE_START);
    for (enum id id = LAUNCH_STACK; id <= COPY_STACK; id++) {
        struct trace_stack *stack = trace_writer_reserve(&writer, sizeof *stack + sizeof(uint64_t));
        stack->id = id;
        stack->depth = 1;
        stack->return_addresses[0] = address_of(id);
        trace_writer_commit(&writer, TRACE_STACK, sizeof *stack + sizeof(uint64_t));
    }
    WRITE(TRACE_SHAPE, trace_shape, .id = SHAPE, .name = NAME, .block = {32, 1, 1},
          .registers = 16);
    WRITE_TEXT(TRACE_DEVICE, trace_device, name, .major = 9, .multiprocessors = 132,
               .copy_engines = 3, .warps_per_multiprocessor = 64, .blocks_per_multiprocessor = 32,
               .registers_per_multiprocessor = 65536, .shared_per_multiprocessor = 233472);
    WRITE(TRACE_CONTEXT, trace_context, .context = 1, .legacy_stream = 7);
    for (uint32_t i = 0; i < STREAMS; i++)
        WRITE(TRACE_STREAM, trace_stream, .stream = FIRST_STREAM + i, .context = 1,
              .kind = TRACE_STREAM_NON_BLOCKING);
}

// Returns when the step ended.
static uint64_t write_step(uint32_t step, uint64_t at)
{
    uint32_t stream = FIRST_STREAM + step % STREAMS, launch = 2 * step + 1, copy = launch + 1;
    uint16_t channel = step % STREAMS, flags = TRACE_CALL_SAW_RUNTIME | TRACE_CALL_SAW_DRIVER;
    size_t room = sizeof(struct trace_thread) + 2 * sizeof(struct trace_call);
    if (!step || !trace_writer_has_room(&writer, 2 * room)) {
        trace_writer_next_chunk(&writer, 2 * room);
        WRITE(TRACE_THREAD, trace_thread, .thread = 1, .tid = 4121, .first_seen_ns = BEGIN);
    }
    WRITE(TRACE_CALL, trace_call, .call = CALL_cudaLaunchKernel, .start_ns = at,
          .end_ns = at + 4 * US, .stack = LAUNCH_STACK, .correlation = launch, .stream = stream,
          .context = 1, .flags = flags);
    WRITE(TRACE_CALL, trace_call, .call = CALL_cudaMemcpyAsync, .start_ns = at + 5 * US,
          .end_ns = at + 1016 * US, .stack = COPY_STACK, .correlation = copy, .stream = stream,
          .context = 1, .flags = flags, .object = 0x10000 + 4 * step,
          .source = 0x70000000 + 4 * step, .amount = 4, .detail = TRACE_DEVICE_TO_HOST);
    WRITE(TRACE_KERNEL, trace_kernel,
          {.correlation = launch, at + 6 * US, at + 1006 * US, stream, 1, channel}, .shape = SHAPE,
          .grid_x = 2, .grid_y = 1, .grid_z = 1);
    WRITE(TRACE_TRANSFER, trace_transfer,
          {.correlation = copy, at + 1008 * US, at + 1010 * US, stream, 1, channel}, .bytes = 4,
          .direction = TRACE_DEVICE_TO_HOST, .source_memory = TRACE_MEMORY_DEVICE,
          .destination_memory = TRACE_MEMORY_PAGEABLE);
    return at + 1017 * US;
}

static void write_seal(const char *name, const char *file)
{
    enum {
        TEXT = 1,
        FILE_NAME,
        RECORDS = 4
    };
    trace_writer_next_chunk(&writer, 0);
    WRITE(TRACE_SEAL_BEGIN, trace_seal_mark, .records = 0);
    WRITE_TEXT(TRACE_SEAL_STRING, trace_string, name, .id = TEXT);
    WRITE_TEXT(TRACE_SEAL_STRING, trace_string, file, .id = FILE_NAME);
    for (enum id id = LAUNCH_STACK; id <= COPY_STACK; id++)
        WRITE(TRACE_SEAL_FRAME, trace_seal_frame, .address = address_of(id), .function = TEXT,
              .file = *file ? FILE_NAME : 0, .source = *file ? TEXT : 0,
              .line = *file ? 10 * id : 0);
    WRITE(TRACE_SEAL_END, trace_seal_mark, .records = RECORDS);
}

int main(int argc, char **argv)
{
    static struct trace_file file;
    struct trace_header header = {TRACE_MAGIC, TRACE_MAJOR, TRACE_MINOR, .pid = 4121,
                                  .start_ns = BEGIN};
    if (argc != 5 || trace_file_create(&file, argv[1], &header, INT64_MAX)) {
        fputs("usage: write_trace NEW_ABSOLUTE_PATH STEPS NAME SOURCE_FILE\n", stderr);
        return 2;
    }
    writer.file = &file;
    write_setting(argv[3]);
    uint64_t at = 2 * BEGIN;
    WRITE(TRACE_RANGE_BEGIN, trace_range, .thread = 1, .time_ns = at - US, .name = NAME);
    for (uint32_t step = 0, steps = strtoul(argv[2], NULL, 10); step < steps; step++)
        at = write_step(step, at);
    WRITE(TRACE_RANGE_END, trace_range, .thread = 1, .time_ns = at);
    write_seal(argv[3], argv[4]);
    trace_extent_release(&writer.chunk);
    trace_file_close(&file, at + US);
    return file.error != 0;
}
