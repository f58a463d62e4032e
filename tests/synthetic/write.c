#include "tests/synthetic/synthetic.h"
#include "trace/seal.h"
#include "trace/writer.h"

enum {
    KERNEL_NAME = 1,
    SHAPE,
    FIRST_STACK,
    FIRST_STREAM = 7,
    FIRST_TID = 4121,
    MODULE = 0x400000,
    // Each thread, and CUPTI, has a buffer of its own, so a file holds their records in runs.
    COMMANDS_IN_RUN = 16384,
};

struct output {
    const struct script *script;
    struct trace_writer writer;
    uint32_t thread; // that the chunk's calls belong to by now
    uint64_t records, end;
};

#define PUT(output, kind, type, ...) \
    trace_write(&(output)->writer, kind, &(struct type){__VA_ARGS__}, sizeof(struct type))
#define PUT_TEXT(output, kind, type, text, ...)                                                 \
    trace_write_text(&(output)->writer, kind, &(struct type){__VA_ARGS__}, sizeof(struct type), \
                     text)

static uint64_t address_of(uint32_t line)
{
    return MODULE + 16 * (uint64_t)(line + 1);
}

static void write_setting(struct output *output)
{
    const struct script *script = output->script;
    PUT_TEXT(output, TRACE_FACT, trace_fact, TRACE_FACT_PROGRAM "=app", .sequence = 1);
    PUT_TEXT(output, TRACE_FACT, trace_fact, TRACE_FACT_CUPTI "=130000", .sequence = 2);
    PUT_TEXT(output, TRACE_STRING, trace_string, "_Z4stepPf", .id = KERNEL_NAME);
    PUT_TEXT(output, TRACE_MODULE, trace_module, "/imagined/app", .bias = MODULE, .start = MODULE,
             .end = address_of(script->lines));
    PUT(output, TRACE_SHAPE, trace_shape, .id = SHAPE, KERNEL_NAME, {BLOCK_THREADS, 1, 1}, 16);
    for (uint32_t line = 0; line < script->lines; line++) {
        size_t size = sizeof(struct trace_stack) + sizeof(uint64_t);
        struct trace_stack *stack = trace_writer_reserve(&output->writer, size);
        *stack = (struct trace_stack){.id = FIRST_STACK + line, .depth = 1};
        stack->return_addresses[0] = address_of(line);
        trace_writer_commit(&output->writer, TRACE_STACK, size);
    }
    for (uint32_t i = 0; i < MOST_CONTEXTS; i++) {
        PUT(output, TRACE_CONTEXT, trace_context, .context = i + 1, script->devices[i],
            FIRST_STREAM + i);
        PUT_TEXT(output, TRACE_DEVICE, trace_device, "Imagined GPU", .device = i, .major = 9,
                 .multiprocessors = GPU_MULTIPROCESSORS, 3, 64, 32, 65536, 233472);
    }
    for (uint32_t i = 0; i < script->stream_count; i++)
        PUT(output, TRACE_STREAM, trace_stream, .stream = FIRST_STREAM + i,
            script->streams[i].context + 1, script->streams[i].kind, script->streams[i].priority);
}

static void write_call(struct output *output, const struct command *command)
{
    const struct script_stream *stream = &output->script->streams[command->stream];
    enum call_role role = command_role(command);
    bool on_event =
        role == ROLE_EVENT_RECORD || role == ROLE_EVENT_SYNC || role == ROLE_STREAM_WAIT;
    struct trace_call call = {.call = command->call,
                              command->result,
                              command->start,
                              command->end,
                              FIRST_STACK + command->line,
                              command->sequence,
                              .context = stream->context + 1,
                              .flags = TRACE_CALL_SAW_RUNTIME | TRACE_CALL_SAW_DRIVER,
                              .object = on_event ? command->event + 1U : command->object,
                              .source = command->object,
                              command->bytes,
                              command->detail};
    if (call_type_of(command->call)->traits & TRAIT_STREAM) {
        call.stream = FIRST_STREAM + command->stream;
        call.flags |= stream->kind == TRACE_STREAM_LEGACY ? TRACE_CALL_LEGACY_STREAM : 0;
        call.flags |= stream->per_thread ? TRACE_CALL_PER_THREAD_STREAM : 0;
    }
    size_t room = sizeof(struct trace_thread) + sizeof call;
    if (!trace_writer_has_room(&output->writer, room))
        trace_writer_next_chunk(&output->writer, room);
    uint32_t thread = command->thread + 1;
    if (output->thread != thread || output->writer.used == sizeof(struct trace_chunk))
        PUT(output, TRACE_THREAD, trace_thread, .thread = thread, FIRST_TID + command->thread);
    output->thread = thread;
    trace_write(&output->writer, TRACE_CALL, &call,
                role == ROLE_LAUNCH ? TRACE_CALL_SHORT_SIZE : sizeof call);
    output->records++;
    output->end = MAX(output->end, (uint64_t)MAX(command->end, command->gpu_end));
}

static void write_work(struct output *output, const struct command *command)
{
    if (!command_is_recorded(command))
        return;
    const struct script_stream *stream = &output->script->streams[command->stream];
    struct trace_operation operation = {.correlation = command->sequence,
                                        command->gpu_start,
                                        command->gpu_end,
                                        FIRST_STREAM + command->stream,
                                        stream->context + 1,
                                        stream->channel};
    enum call_role role = command_role(command);
    uint32_t nodes = MAX(command->nodes, 1);
    output->thread = 0;
    output->records += nodes;
    if (command->loads_kernel)
        PUT(output, TRACE_OVERHEAD, trace_overhead, .kind = TRACE_OVERHEAD_FUNCTION_LOAD,
            command->start, command->end, command->sequence);
    if (role == ROLE_COPY || role == ROLE_MEMSET) {
        uint8_t direction = role == ROLE_COPY ? command->detail : TRACE_FILL;
        uint8_t host = command->pageable ? TRACE_MEMORY_PAGEABLE : TRACE_MEMORY_PINNED;
        PUT(output, TRACE_TRANSFER, trace_transfer, operation, command->bytes, 0, direction,
            direction == TRACE_HOST_TO_DEVICE ? host : TRACE_MEMORY_DEVICE,
            direction == TRACE_DEVICE_TO_HOST ? host : TRACE_MEMORY_DEVICE);
        return;
    }
    for (int64_t i = 0, span = command->gpu_end - command->gpu_start; i < nodes; i++) {
        operation.start_ns = command->gpu_start + span * i / nodes;
        operation.end_ns = command->gpu_start + span * (i + 1) / nodes;
        PUT(output, TRACE_KERNEL, trace_kernel, operation, SHAPE, role == ROLE_GRAPH_LAUNCH,
            command->blocks, 1, 1);
    }
}

static void write_in_runs(struct output *output)
{
    const struct script *script = output->script;
    write_setting(output);
    for (uint32_t first = 0; first < script->commands->len; first += COMMANDS_IN_RUN) {
        uint32_t end = MIN(first + COMMANDS_IN_RUN, script->commands->len);
        for (uint8_t thread = 0; thread < MOST_THREADS; thread++)
            for (uint32_t i = first; i < end; i++)
                if (script_at(script, i)->thread == thread)
                    write_call(output, script_at(script, i));
        for (uint32_t i = first; i < end; i++)
            write_work(output, script_at(script, i));
    }
}

static void write_shuffled(struct output *output, uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    uint32_t setting = 2 * output->script->commands->len;
    g_autofree uint32_t *order = g_new0(uint32_t, setting + 1);
    for (uint32_t i = 0; i <= setting; i++) {
        gint32 other = g_rand_int_range(random, 0, (gint32)i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (uint32_t i = 0; i <= setting; i++) {
        if (order[i] == setting) {
            write_setting(output);
            output->thread = 0;
        } else {
            (order[i] % 2 ? write_work : write_call)(output,
                                                     script_at(output->script, order[i] / 2));
        }
    }
}

static void write_seal(struct output *output)
{
    const char *const strings[] = {"main", "app.cu"};
    uint32_t lines = output->script->lines;
    trace_extent_release(&output->writer.chunk);
    output->writer = (struct trace_writer){output->writer.file};
    PUT(output, TRACE_SEAL_BEGIN, trace_seal_mark, .records = 0);
    for (uint32_t i = 0; i < G_N_ELEMENTS(strings); i++)
        PUT_TEXT(output, TRACE_SEAL_STRING, trace_string, strings[i], .id = i + 1);
    for (uint32_t line = 0; line < lines; line++)
        PUT(output, TRACE_SEAL_FRAME, trace_seal_frame, .address = address_of(line), .function = 1,
            .file = 2, .line = line);
    PUT(output, TRACE_SEAL_END, trace_seal_mark, .records = G_N_ELEMENTS(strings) + lines);
}

uint64_t script_write(const struct script *script, const char *path, uint32_t shuffle_seed)
{
    struct trace_file file = {0};
    struct trace_header header = {TRACE_MAGIC, TRACE_MAJOR, TRACE_MINOR, .pid = FIRST_TID};
    g_assert_cmpint(trace_file_create(&file, path, &header, INT64_MAX), ==, 0);
    struct output output = {script, {&file}, .end = 1};
    if (shuffle_seed)
        write_shuffled(&output, shuffle_seed);
    else
        write_in_runs(&output);
    write_seal(&output);
    trace_extent_release(&output.writer.chunk);
    trace_file_close(&file, output.end);
    g_assert_cmpint(file.error, ==, 0);
    return output.records;
}
