// Reads a trace's records into the model's arrays.
#include <string.h>
#include <sys/resource.h>

#include "analyzer/base/error.h"
#include "analyzer/base/pages.h"
#include "analyzer/base/units.h"
#include "analyzer/model/building.h"
#include "analyzer/symbols/checksum.h"
#include "trace/nsys.h"
#include "trace/reader.h"

#define LONGEST_RUN (UINT64_C(1) << 52)   // 52 days
#define LONGEST_EXIT UINT64_C(1000000000) // threads may finish a record while the trace is closed
enum {
    MOST_RECORDS = 400000000,
    MOST_OBJECTS = 1000000,
    MOST_DEVICES = 4096
};
// The address space that an analysis takes, at most: arrays grow by doubling.
enum {
    SPACE_TO_START = 32 << 20,
    SPACE_PER_RECORD_BYTE = 10
};
// Calls without CUPTI's id for a default stream stand for it with these.
#define LEGACY_ID UINT32_MAX
#define HANDLE_ID_BIT (UINT32_C(1) << 31)

G_STATIC_ASSERT((int)MOST_OBJECTS <= (int)MOST_THREADS_TRACED);

struct reading {
    struct building *building;
    struct trace_reader reader;
    GArray *calls, *arguments, *operations, *sleeps;
    GHashTable *fact_sequences, *caller_numbers;
    uint64_t last_key;
    uint32_t last_stream, last_caller;
};

bool building_time(const struct building *building, uint64_t raw, int64_t *time)
{
    struct model *model = building->model;
    *time = raw > model->header.start_ns ? (int64_t)(raw - model->header.start_ns) : 0;
    if ((raw > model->header.start_ns && raw - model->header.start_ns > LONGEST_RUN) ||
        (model->header.end_ns && raw > model->header.end_ns + LONGEST_EXIT)) {
        model->damaged_places++;
        return false;
    }
    model->end = MAX(model->end, *time);
    return true;
}

static bool read_span(struct reading *reading, uint64_t raw_start, uint64_t raw_end, int64_t *start,
                      int64_t *end)
{
    if (!raw_start || (raw_end && raw_end + CLOCK_STEP < raw_start)) {
        reading->building->model->damaged_places++;
        return false;
    }
    return building_time(reading->building, raw_start, start) &&
           building_time(reading->building, MAX(raw_start, raw_end), end);
}

static struct raw_stream *find_stream(struct reading *reading, uint32_t context, uint32_t id)
{
    struct building *building = reading->building;
    uint64_t key = (uint64_t)context << 32 | id;
    if (key != reading->last_key || !building->streams->len) {
        uint32_t found =
            GPOINTER_TO_UINT(g_hash_table_lookup(building->stream_keys, GSIZE_TO_POINTER(key)));
        if (!found) {
            g_array_append_val(building->streams, ((struct raw_stream){id, context}));
            found = building->streams->len;
            g_hash_table_insert(building->stream_keys, GSIZE_TO_POINTER(key),
                                GUINT_TO_POINTER(found));
        }
        reading->last_key = key;
        reading->last_stream = found - 1;
    }
    return &g_array_index(building->streams, struct raw_stream, reading->last_stream);
}

static uint32_t stream_of_call(struct reading *reading, const struct trace_call *call)
{
    const struct call_type *type = call_type_of(call->call);
    bool legacy = call->flags & TRACE_CALL_LEGACY_STREAM;
    bool per_thread = call->flags & TRACE_CALL_PER_THREAD_STREAM;
    uint32_t id = call->stream;
    if ((legacy || per_thread) && (!id || (id & HANDLE_ID_BIT)))
        id = legacy ? LEGACY_ID : LEGACY_ID - reading->reader.thread;
    if (!id || type->role == ROLE_STREAM_DESTROY)
        return NONE;
    struct raw_stream *stream = find_stream(reading, call->context, id);
    if (legacy)
        stream->kind = TRACE_STREAM_LEGACY;
    if (per_thread)
        stream->owner = reading->reader.thread;
    if (type->role == ROLE_STREAM_CREATE && !stream->confirmed) {
        stream->kind = call->detail & 1 ? TRACE_STREAM_NON_BLOCKING : TRACE_STREAM_BLOCKING;
        stream->priority = call->priority;
    }
    return reading->last_stream;
}

// With too many, the trace is refused before these are used.
static uint32_t caller_number(struct reading *reading)
{
    GArray *callers = reading->building->callers;
    uint32_t id = reading->reader.thread;
    if (!callers->len || g_array_index(callers, uint32_t, reading->last_caller) != id) {
        if (!g_hash_table_contains(reading->caller_numbers, GUINT_TO_POINTER(id))) {
            g_hash_table_insert(reading->caller_numbers, GUINT_TO_POINTER(id),
                                GUINT_TO_POINTER(callers->len));
            g_array_append_val(callers, id);
        }
        reading->last_caller =
            GPOINTER_TO_UINT(g_hash_table_lookup(reading->caller_numbers, GUINT_TO_POINTER(id)));
    }
    return reading->last_caller & MOST_THREADS_TRACED;
}

static void read_call(struct reading *reading, const void *record)
{
    const struct trace_call *from = record;
    struct call call = {.source = from->stack,
                        .awaited = NONE,
                        .event = NONE,
                        .correlation = from->correlation,
                        .id = from->call < CALL_LIMIT ? from->call : CALL_NONE,
                        .result = from->result,
                        .flags = from->flags,
                        .marks = from->end_ns ? 0 : MARK_UNFINISHED,
                        .context = from->context};
    if (!reading->reader.thread)
        reading->building->model->damaged_places++;
    if (!reading->reader.thread ||
        !read_span(reading, from->start_ns, from->end_ns, &call.start, &call.end))
        return;
    call.thread = caller_number(reading);
    call.stream = stream_of_call(reading, from);
    if (from->object || from->source || from->amount || from->detail || from->priority) {
        struct arguments arguments = {from->object, from->source, from->amount, from->detail,
                                      from->priority};
        call.arguments = reading->arguments->len;
        g_array_append_val(reading->arguments, arguments);
    }
    g_array_append_val(reading->calls, call);
}

static void add_operation(struct reading *reading, const struct trace_operation *from,
                          struct operation operation)
{
    if (!from->start_ns || !from->end_ns) {
        g_array_append_val(reading->building->untimed, from->correlation);
        return;
    }
    if (!read_span(reading, from->start_ns, from->end_ns, &operation.start, &operation.end))
        return;
    find_stream(reading, from->context, from->stream)->confirmed = true;
    operation.stream = reading->last_stream;
    operation.call = from->correlation;
    operation.channel = from->channel;
    g_array_append_val(reading->operations, operation);
}

static void read_kernel(struct reading *reading, const void *record)
{
    const struct trace_kernel *from = record;
    uint64_t blocks = (uint64_t)from->grid_x * from->grid_y * from->grid_z;
    bool is_whole_graph = from->graph == TRACE_WHOLE_GRAPH;
    reading->building->has_whole_graphs |= is_whole_graph;
    add_operation(reading, &from->operation,
                  (struct operation){.size = blocks,
                                     .shape = MIN(from->shape, NONE - 1),
                                     .is_estimated = is_whole_graph});
}

static void read_transfer(struct reading *reading, const void *record)
{
    const struct trace_transfer *from = record;
    uint8_t memory =
        from->direction == TRACE_HOST_TO_DEVICE ? from->source_memory : from->destination_memory;
    if (from->source_memory == TRACE_MEMORY_MANAGED ||
        from->destination_memory == TRACE_MEMORY_MANAGED)
        reading->building->model->uses_managed_memory = true;
    add_operation(reading, &from->operation,
                  (struct operation){
                      .size = from->bytes,
                      .shape = NONE,
                      .direction = from->direction < TRACE_DIRECTION_LIMIT ? from->direction : 0,
                      .host_memory = memory < TRACE_MEMORY_LIMIT ? memory : 0});
}

static void read_stream(struct reading *reading, const void *record)
{
    const struct trace_stream *from = record;
    struct raw_stream *stream = find_stream(reading, (uint16_t)from->context, from->stream);
    stream->confirmed = true;
    stream->priority = from->priority;
    if (from->kind <= TRACE_STREAM_LEGACY && stream->kind != TRACE_STREAM_LEGACY)
        stream->kind = from->kind;
}

static void read_fact(struct reading *reading, const void *record)
{
    const struct trace_fact *from = record;
    const char *equals = strchr(from->text, '=');
    if (!equals)
        return;
    struct model *model = reading->building->model;
    char *key = g_string_chunk_insert_len(model->strings, from->text, equals - from->text);
    if (from->sequence < GPOINTER_TO_UINT(g_hash_table_lookup(reading->fact_sequences, key)))
        return;
    g_hash_table_insert(reading->fact_sequences, key, GUINT_TO_POINTER(from->sequence));
    g_hash_table_insert(model->facts, key, g_string_chunk_insert(model->strings, equals + 1));
}

static void read_string(struct reading *reading, const void *record)
{
    const struct trace_string *from = record;
    g_hash_table_insert(reading->building->strings, GUINT_TO_POINTER(from->id),
                        g_string_chunk_insert(reading->building->model->strings, from->text));
}

static void read_shape(struct reading *reading, const void *record)
{
    const struct trace_shape *from = record;
    g_hash_table_insert(reading->building->shapes, GUINT_TO_POINTER(from->id),
                        g_memdup2(from, sizeof *from));
}

static void read_thread(struct reading *reading, const void *record)
{
    const struct trace_thread *from = record;
    struct building *building = reading->building;
    if (g_hash_table_contains(building->threads, GUINT_TO_POINTER(from->thread)))
        return;
    struct thread thread = {
        from->thread, from->tid,
        g_string_chunk_insert_len(building->model->strings, from->name,
                                  (gssize)strnlen(from->name, sizeof from->name))};
    g_hash_table_insert(building->threads, GUINT_TO_POINTER(from->thread),
                        g_memdup2(&thread, sizeof thread));
}

static void read_interval(struct reading *reading, const void *record)
{
    const struct trace_interval *from = record;
    struct interval interval = {.thread = reading->reader.thread};
    struct thread *thread =
        g_hash_table_lookup(reading->building->threads, GUINT_TO_POINTER(interval.thread));
    if (!thread ||
        !read_span(reading, from->start_ns, from->end_ns, &interval.start, &interval.end))
        return;
    if (from->head.kind == TRACE_THREAD_END)
        thread->end = interval.end;
    else
        g_array_append_val(
            from->head.kind == TRACE_STALL ? reading->building->stalls : reading->sleeps, interval);
}

static void read_device(struct reading *reading, const void *record)
{
    const struct trace_device *from = record;
    struct raw_device raw = {
        {.id = from->device,
         .name = g_string_chunk_insert(reading->building->model->strings, from->name),
         .multiprocessors = from->multiprocessors,
         .copy_engines = from->copy_engines,
         .memory_bytes_per_ns = (double)from->memory_bytes_per_second / 1e9,
         .major = from->major,
         .minor = from->minor,
         .warps = from->warps_per_multiprocessor,
         .blocks = from->blocks_per_multiprocessor,
         .registers = from->registers_per_multiprocessor,
         .shared_bytes = from->shared_per_multiprocessor}};
    memcpy(raw.uuid, from->uuid, sizeof raw.uuid);
    g_array_append_val(reading->building->devices, raw);
}

static void read_dropped(struct reading *reading, const void *record)
{
    reading->building->model->dropped_records += ((const struct trace_dropped *)record)->count;
}

// Records of these kinds are kept as they are, for a later step.
static void keep_whole(struct reading *reading, const void *record)
{
    struct building *building = reading->building;
    GArray *const arrays[TRACE_KIND_LIMIT] = {
        [TRACE_CONTEXT] = building->contexts,         [TRACE_LINK] = building->links,
        [TRACE_OVERHEAD] = building->overheads,       [TRACE_RANGE_END] = building->range_ends,
        [TRACE_RANGE_BEGIN] = building->range_begins, [TRACE_STREAM_NAME] = building->stream_names,
        [TRACE_SAMPLE] = building->samples,
    };
    g_array_append_vals(arrays[((const struct trace_record *)record)->kind], record, 1);
}

static void read_sighting(struct reading *reading, const void *record)
{
    const struct trace_hash *from = record; // all three kinds begin alike
    g_array_append_val(reading->building->sightings,
                       ((struct sighting){from->correlation, g_memdup2(from, from->head.size)}));
}

static void (*const readers[TRACE_KIND_LIMIT])(struct reading *reading, const void *record) = {
    [TRACE_FACT] = read_fact,         [TRACE_STRING] = read_string,
    [TRACE_THREAD] = read_thread,     [TRACE_THREAD_END] = read_interval,
    [TRACE_CALL] = read_call,         [TRACE_ASLEEP] = read_interval,
    [TRACE_STALL] = read_interval,    [TRACE_RANGE_BEGIN] = keep_whole,
    [TRACE_RANGE_END] = keep_whole,   [TRACE_SHAPE] = read_shape,
    [TRACE_KERNEL] = read_kernel,     [TRACE_TRANSFER] = read_transfer,
    [TRACE_STREAM] = read_stream,     [TRACE_CONTEXT] = keep_whole,
    [TRACE_DEVICE] = read_device,     [TRACE_LINK] = keep_whole,
    [TRACE_OVERHEAD] = keep_whole,    [TRACE_DROPPED] = read_dropped,
    [TRACE_STREAM_NAME] = keep_whole, [TRACE_BUFFERS] = read_sighting,
    [TRACE_WATCH] = read_sighting,    [TRACE_HASH] = read_sighting,
    [TRACE_SAMPLE] = keep_whole,
};

static bool refuse_count(const struct building *building, size_t most, const char *what,
                         GError **error)
{
    return error_set(error, "%s: the trace has more than the limit of %zu %s",
                     building->model->path, most, what);
}

// `bytes` are those of the records so far, and `all_bytes` what they may come to.
static bool fits_in_memory(const struct building *building, uint64_t bytes, uint64_t all_bytes,
                           GError **error)
{
    return SPACE_TO_START + SPACE_PER_RECORD_BYTE * bytes <= building->address_space ||
           error_set(error, "%s: the trace may take up to %s of memory, and ulimit -v allows %s",
                     building->model->path,
                     BYTES(SPACE_TO_START + SPACE_PER_RECORD_BYTE * all_bytes),
                     BYTES(building->address_space));
}

bool building_has_room(const struct building *building, uint64_t operations, GError **error)
{
    const struct model *model = building->model;
    if (operations + model->call_count + model->operation_count > MOST_RECORDS)
        return refuse_count(building, MOST_RECORDS, "calls and GPU operations", error);
    uint64_t bytes = building->record_bytes + operations * sizeof(struct trace_kernel);
    return fits_in_memory(building, bytes, bytes, error);
}

static bool within_limits(const struct reading *reading, GError **error)
{
    const struct building *building = reading->building;
    const struct {
        const char *what;
        size_t count, most;
    } limits[] = {
        {"calls and GPU operations", (size_t)reading->calls->len + reading->operations->len,
         MOST_RECORDS},
        {"threads", g_hash_table_size(building->threads), MOST_OBJECTS},
        {"streams", building->streams->len, MOST_OBJECTS},
        {"device records", (size_t)building->devices->len + building->links->len, MOST_DEVICES},
        {"contexts", building->contexts->len, UINT16_MAX},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (limits[i].count > limits[i].most)
            return refuse_count(building, limits[i].most, limits[i].what, error);
    return fits_in_memory(building, building->record_bytes, reading->reader.file_size, error);
}

static bool read_records(struct reading *reading, GError **error)
{
    struct trace_reader *reader = &reading->reader;
    const struct model_options *options = reading->building->options;
    uint64_t chunk = 0;
    for (const struct trace_record *record; (record = trace_reader_next(reader));) {
        reading->building->record_bytes += record->size;
        if (readers[record->kind])
            readers[record->kind](reading, record);
        if (!readers[record->kind] || record->kind == TRACE_FACT || record->kind == TRACE_STRING)
            symbols_add_record(reading->building->model->symbols, record);
        if (reader->offset == chunk)
            continue;
        chunk = reader->offset;
        prefer_huge_pages(reading->calls->data);
        prefer_huge_pages(reading->operations->data);
        if (!within_limits(reading, error))
            return false;
        if (options->progress)
            options->progress("reading", MIN(1, (double)chunk / (double)reader->file_size));
    }
    return within_limits(reading, error);
}

static int64_t time_of_fact(const struct building *building, const char *key, int64_t fallback)
{
    const char *text = model_fact(building->model, key);
    int64_t time;
    return text && building_time(building, g_ascii_strtoull(text, NULL, 10), &time) ? MAX(time, 1)
                                                                                    : fallback;
}

bool build_read(struct building *building, GError **error)
{
    struct model *model = building->model;
    struct rlimit space = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    building->address_space = space.rlim_cur;
    struct reading reading = {building};
    if (!trace_reader_open(&reading.reader, building->path))
        return error_set(error, "%s: %s", model->path, reading.reader.error);
    model->header = reading.reader.header;
    symbols_add_header(model->symbols, &model->header);
    reading.calls = g_array_new(false, false, sizeof(struct call));
    reading.arguments = g_array_new(false, true, sizeof(struct arguments));
    reading.operations = g_array_new(false, false, sizeof(struct operation));
    reading.sleeps = g_array_new(false, false, sizeof(struct interval));
    reading.fact_sequences = g_hash_table_new(g_str_hash, g_str_equal);
    reading.caller_numbers = g_hash_table_new(NULL, NULL);
    g_array_set_size(reading.arguments, 1);

    bool read = read_records(&reading, error);
    if (read && !reading.reader.damaged_places)
        model->damaged_places += !seal_is_intact(model->symbols, &reading.reader);
    model->cut = reading.reader.cut;
    model->unknown_records = reading.reader.unknown_records;
    model->damaged_places += reading.reader.damaged_places;
    model->dropped_records += model->header.lost_records;
    model->recorded_from = time_of_fact(building, TRACE_FACT_WINDOW_START, 0);
    model->recorded_until = time_of_fact(building, TRACE_FACT_WINDOW_END, INT64_MAX);
    model->is_imported = model_fact(model, TRACE_FACT_NSYS);
    model->uses_managed_memory |= model_fact(model, TRACE_FACT_MIGRATION) != NULL;
    model->has_gpu_records =
        reading.operations->len || model->is_imported || model_fact(model, TRACE_FACT_CUPTI);
    TAKE_ARRAY(model, call, reading.calls);
    TAKE_ARRAY(model, argument, reading.arguments);
    TAKE_ARRAY(model, operation, reading.operations);
    TAKE_ARRAY(model, sleep, reading.sleeps);
    g_hash_table_unref(reading.fact_sequences);
    g_hash_table_unref(reading.caller_numbers);
    trace_reader_close(&reading.reader);
    return read;
}
