#include "tests/synthetic/output.h"
#include "trace/seal.h"

enum {
    SHAPE = 2,
    FIRST_STREAM = 7,
    FIRST_TID = 4121,
    MODULE = 0x400000,
    // Each thread, and CUPTI, has a buffer of its own, so a file holds their records in runs.
    COMMANDS_IN_RUN = 16384,
};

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
    if (script->fact)
        PUT_TEXT(output, TRACE_FACT, trace_fact, script->fact, .sequence = 4);
    for (uint32_t i = 0, id = FIRST_NAMED_KERNEL; i < output->kernels->len; i++, id++) {
        PUT_TEXT(output, TRACE_STRING, trace_string, output->kernels->pdata[i], .id = id);
        PUT(output, TRACE_SHAPE, trace_shape, .id = id, id, {BLOCK_THREADS, 1, 1}, 16);
    }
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
        PUT_TEXT(output, TRACE_DEVICE, trace_device, "Imagined GPU", .device = script->devices[i],
                 .major = 9, .multiprocessors = GPU_MULTIPROCESSORS, 3, 64, 32, 65536, 233472);
    }
    for (uint32_t i = 0; i < script->stream_count; i++)
        PUT(output, TRACE_STREAM, trace_stream, .stream = FIRST_STREAM + i,
            script->streams[i].context + 1, script->streams[i].kind, script->streams[i].priority);
}

static void write_call(struct output *output, const struct command *command)
{
    const struct script_stream *stream = &output->script->streams[command->stream];
    enum call_role role = command_role(command);
    bool on_event = role == ROLE_EVENT_RECORD || role == ROLE_EVENT_SYNC ||
                    role == ROLE_STREAM_WAIT || role == ROLE_EVENT_QUERY;
    struct trace_call call = {
        .call = command->call,
        command->result,
        command->start,
        command->end,
        FIRST_STACK + command->line,
        command->sequence,
        .context = stream->context + 1,
        .flags = TRACE_CALL_SAW_RUNTIME | TRACE_CALL_SAW_DRIVER,
        .object = on_event ? command->event + 1U : command->object,
        .source = command->data.source ? command->data.source : command->object,
        command->bytes,
        command->call == CALL_other ? observe_kernel_id(output, command) : command->detail};
    if ((call_type_of(command->call)->traits & TRAIT_STREAM) || role == ROLE_STREAM_CREATE) {
        call.stream = FIRST_STREAM + command->stream;
        call.flags |= stream->kind == TRACE_STREAM_LEGACY ? TRACE_CALL_LEGACY_STREAM : 0;
        call.flags |= stream->per_thread ? TRACE_CALL_PER_THREAD_STREAM : 0;
    }
    if (output->seen && output->seen[command - script_at(output->script, 0)])
        call.flags |= TRACE_CALL_OBSERVED;
    size_t room = sizeof(struct trace_thread) + sizeof call +
                  (command->data.stall ? sizeof(struct trace_interval) : 0) +
                  (command->host.state ? sizeof(struct trace_interval) : 0);
    if (!trace_writer_has_room(&output->writer, room))
        trace_writer_next_chunk(&output->writer, room);
    uint32_t thread = command->thread + 1;
    if (output->thread != thread || output->writer.used == sizeof(struct trace_chunk))
        PUT(output, TRACE_THREAD, trace_thread, .thread = thread, FIRST_TID + command->thread);
    output->thread = thread;
    uint64_t free_since = command->start - command->gap;
    if (command->data.stall)
        PUT(output, TRACE_STALL, trace_interval, .start_ns = free_since,
            free_since + command->data.stall);
    if (command->host.state != TRACE_HOST_RUNNING)
        PUT(output, TRACE_ASLEEP, trace_interval, .start_ns = free_since, command->start);
    trace_write(&output->writer, TRACE_CALL, &call,
                role == ROLE_LAUNCH ? TRACE_CALL_SHORT_SIZE : sizeof call);
    output->records++;
    output->end = MAX(output->end, (uint64_t)MAX(command->end, command->gpu_end));
}

static void write_samples(struct output *output, const struct command *command)
{
    const int64_t period = TRACE_SAMPLE_PERIOD_NS;
    for (int64_t time = (command->start - command->gap) / period * period + period;
         command->host.line && time < command->start; time += period) {
        PUT(output, TRACE_SAMPLE, trace_sample, .thread = command->thread + 1U, time,
            FIRST_STACK + command->host.line, 1, command->host.state);
        output->thread = 0;
    }
}

static void write_work(struct output *output, const struct command *command)
{
    write_samples(output, command);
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
        PUT(output, TRACE_KERNEL, trace_kernel, operation,
            MAX(observe_kernel_id(output, command), SHAPE), role == ROLE_GRAPH_LAUNCH,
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
    const char *const strings[] = {"main", "app.cu", "std::sort<int*>",
                                   "/usr/include/c++/12/bits/stl_algo.h"};
    uint32_t lines = output->script->lines;
    trace_extent_release(&output->writer.chunk);
    output->writer = (struct trace_writer){output->writer.file};
    PUT(output, TRACE_SEAL_BEGIN, trace_seal_mark, .records = 0);
    for (uint32_t i = 0; i < G_N_ELEMENTS(strings); i++)
        PUT_TEXT(output, TRACE_SEAL_STRING, trace_string, strings[i], .id = i + 1);
    g_autofree uint32_t *texts = g_new0(uint32_t, lines), *functions = g_new0(uint32_t, lines);
    uint32_t count = G_N_ELEMENTS(strings);
    for (uint32_t i = 0; i < output->script->commands->len; i++) {
        const struct command *command = script_at(output->script, i);
        if (command->data.text && !texts[command->line])
            PUT_TEXT(output, TRACE_SEAL_STRING, trace_string, command->data.text,
                     .id = texts[command->line] = ++count);
        if (command->host.function && !functions[command->host.line])
            PUT_TEXT(output, TRACE_SEAL_STRING, trace_string, command->host.function,
                     .id = functions[command->host.line] = ++count);
    }
    for (uint32_t line = 0; line < lines; line++) {
        bool is_sort = line && line == output->script->sort_line;
        PUT(output, TRACE_SEAL_FRAME, trace_seal_frame, .address = address_of(line),
            .function = is_sort ? 3 : MAX(functions[line], 1), .file = is_sort ? 4 : 2, texts[line],
            .line = line);
    }
    PUT(output, TRACE_SEAL_END, trace_seal_mark, .records = count + lines);
}

uint64_t script_write(const struct script *script, const char *path, uint32_t shuffle_seed)
{
    struct trace_file file = {0};
    struct trace_header header = {TRACE_MAGIC, TRACE_MAJOR, TRACE_MINOR, .pid = FIRST_TID};
    g_assert_cmpint(trace_file_create(&file, path, &header, INT64_MAX), ==, 0);
    struct output output = {script, {&file}, .end = 1};
    observe_choose(&output);
    if (shuffle_seed)
        write_shuffled(&output, shuffle_seed);
    else
        write_in_runs(&output);
    observe_write(&output);
    write_seal(&output);
    g_ptr_array_unref(output.kernels);
    g_free(output.seen);
    trace_extent_release(&output.writer.chunk);
    trace_file_close(&file, output.end);
    g_assert_cmpint(file.error, ==, 0);
    return output.records;
}
