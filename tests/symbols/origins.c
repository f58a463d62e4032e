// Prints as JSON where each of a trace's stacks came from. Usage:
//   origins show|seal TRACE [DEBUG_DIR...]
#include <jansson.h>
#include <stdio.h>

#include "analyzer/libraries/libraries.h"
#include "trace/calls.h"
#include "trace/reader.h"

static json_t *describe_frame(const struct frame *frame)
{
    g_autofree char *text = frame_describe(frame);
    return json_pack("{ss ss? ss? ss? si sI sb ss?}", "text", text, "function", frame->function,
                     "file", frame->file, "source", frame->source, "line", (int)frame->line,
                     "offset", (json_int_t)frame->module_offset, "inlined", frame->inlined, "clue",
                     frame->clue);
}

static json_t *describe_origin(const struct origin *origin, const struct trace_call *call)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < origin->stack.depth; i++)
        json_array_append_new(frames, describe_frame(origin->stack.frames[i]));
    return json_pack("{ss sO? so ss ss? ss? sb}", "call", call_type_of(call->call)->name, "site",
                     json_array_get(frames, origin->site_depth), "frames", frames, "key",
                     origin->key, "library", origin->library, "library_call", origin->library_call,
                     "through_runtime", origin->through_runtime);
}

static void *look_up(GHashTable *table, uint32_t key)
{
    return g_hash_table_lookup(table, GUINT_TO_POINTER(key));
}

struct contents {
    GArray *calls;
    GHashTable *strings, *shape_names, *launched_shapes;
};

static void collect(struct contents *contents, const struct trace_record *record)
{
    const struct trace_string *string = (const void *)record;
    const struct trace_shape *shape = (const void *)record;
    const struct trace_kernel *kernel = (const void *)record;
    if (record->kind == TRACE_CALL)
        g_array_append_vals(contents->calls, record, 1);
    else if (record->kind == TRACE_STRING)
        g_hash_table_insert(contents->strings, GUINT_TO_POINTER(string->id),
                            g_strdup(string->text));
    else if (record->kind == TRACE_SHAPE)
        g_hash_table_insert(contents->shape_names, GUINT_TO_POINTER(shape->id),
                            GUINT_TO_POINTER(shape->name));
    else if (record->kind == TRACE_KERNEL)
        g_hash_table_insert(contents->launched_shapes,
                            GUINT_TO_POINTER(kernel->operation.correlation),
                            GUINT_TO_POINTER(kernel->shape));
}

static json_t *describe_calls(struct symbols *symbols, const struct contents *contents)
{
    struct libraries *libraries = libraries_new(symbols);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    json_t *origins = json_array();
    const char *last_kernel = NULL;
    for (guint i = 0; i < contents->calls->len; i++) {
        const struct trace_call *call = &g_array_index(contents->calls, struct trace_call, i);
        uint32_t shape = GPOINTER_TO_UINT(look_up(contents->launched_shapes, call->correlation));
        if (shape)
            last_kernel =
                look_up(contents->strings, GPOINTER_TO_UINT(look_up(contents->shape_names, shape)));
        if (!g_hash_table_add(seen, GUINT_TO_POINTER(call->stack)))
            continue;
        struct origin_hints hints = {call->call, call->flags, last_kernel};
        json_t *origin = describe_origin(libraries_origin(libraries, call->stack, &hints), call);
        g_autofree char *kernel = shape && last_kernel ? symbols_kernel_name(last_kernel) : NULL;
        json_object_set_new(origin, "kernel", kernel ? json_string(kernel) : json_null());
        json_array_append_new(origins, origin);
    }
    libraries_free(libraries);
    return origins;
}

static int show(const char *path, const struct symbols_options *options)
{
    struct trace_reader reader;
    if (!trace_reader_open(&reader, path)) {
        fprintf(stderr, "%s\n", reader.error);
        return 2;
    }
    struct symbols *symbols = symbols_new(options);
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct trace_call));
    g_autoptr(GHashTable) strings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) shape_names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) launched_shapes = g_hash_table_new(NULL, NULL);
    struct contents contents = {calls, strings, shape_names, launched_shapes};
    symbols_add_header(symbols, &reader.header);
    for (const struct trace_record *record; (record = trace_reader_next(&reader));) {
        symbols_add_record(symbols, record);
        collect(&contents, record);
    }
    trace_reader_close(&reader);

    json_t *warnings = json_array();
    for (guint i = 0; i < symbols_warnings(symbols)->len; i++)
        json_array_append_new(warnings, json_string(symbols_warnings(symbols)->pdata[i]));
    json_t *result = json_pack("{sb so so}", "sealed", symbols_are_sealed(symbols), "warnings",
                               warnings, "origins", describe_calls(symbols, &contents));
    int failed = json_dumpf(result, stdout, 0);
    json_decref(result);
    symbols_free(symbols);
    return failed ? 1 : 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct symbols_options options = {(const char *const *)argv + 3};
    if (strcmp(argv[1], "show") == 0)
        return show(argv[2], &options);
    g_autoptr(GError) error = NULL;
    if (symbols_seal(argv[2], &options, &error))
        return 0;
    fprintf(stderr, "%s\n", error->message);
    return 2;
}
