// The program's calls, with those of their arguments that other tables give.
#include <string.h>

#include "analyzer/base/heap.h"
#include "analyzer/nsys/process.h"
#include "cupti/harmless.h"

enum {
    CONTEXT_IS_DESTROYED = 709
};

// Names that share another's row in calls.def.
static const struct alias {
    const char *pattern;
    enum call_id id;
} aliases[] = {
    {"cu*GraphInstantiate*", CALL_cuGraphInstantiate},
    {"cudaGraphUpload", CALL_cuGraphUpload},
    {"cudaStreamAttachMemAsync", CALL_cuStreamAttachMemAsync},
    {"cudaLaunch", CALL_cudaLaunchKernel},
    {"__cudaLaunchKernel", CALL_cudaLaunchKernel},
};

// CALL_NONE for one that the library would not record either.
static enum call_id id_named(const char *versioned)
{
    g_autofree char *name = g_strdup(versioned);
    char *suffix = strchr(name + strspn(name, "_"), '_');
    if (suffix)
        *suffix = 0;
    for (enum call_id id = CALL_NONE + 1; id < CALL_LIMIT; id++)
        if (!g_strcmp0(call_types[id].name, name))
            return id;
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (g_pattern_match_simple(aliases[i].pattern, name))
            return aliases[i].id;
    return call_is_harmless(name) ? CALL_NONE : CALL_other;
}

static void read_call(struct process *process, const struct rows *row, const char *name,
                      enum call_id id)
{
    struct held_call call = {
        {.call = (uint16_t)id,
         .result = (uint16_t)row_integer(row, "returnValue"),
         .start_ns = process_time(process, row, "start"),
         .end_ns = process_time(process, row, "end"),
         .correlation = (uint32_t)row_integer(row, "correlationId"),
         .flags = strstr(name, "cuda") ? TRACE_CALL_SAW_RUNTIME : TRACE_CALL_SAW_DRIVER,
         .amount = role_is_query(call_types[id].role),
         .detail = id == CALL_other ? process_string(process, name) : 0},
        row_tid(row, "globalTid"),
        .is_per_thread = strstr(name, "_pt")};
    process_thread(process, call.tid);
    g_hash_table_insert(process->correlations, GUINT_TO_POINTER(call.record.correlation), NULL);
    // Only some calls have a stack, and the polls of one loop must look alike.
    if (row_has(row, "callchainId") && !role_is_query(call_types[id].role))
        call.record.stack = (uint32_t)row_integer(row, "callchainId") + 1;
    g_array_append_val(process->calls, call);
}

static int compare_calls(const void *left, const void *right)
{
    const struct held_call *a = left, *b = right;
    return a->tid != b->tid ? COMPARE(a->tid, b->tid)
           : a->record.start_ns != b->record.start_ns
               ? COMPARE(a->record.start_ns, b->record.start_ns)
               : COMPARE(b->record.end_ns, a->record.end_ns);
}

// A driver call within a runtime call is part of it, and so is the work that it caused. A lookup of
// a kernel, which is held as CALL_NONE, only marks the next call.
static void keep_outermost(struct process *process)
{
    g_array_sort(process->calls, compare_calls);
    struct held_call *calls = (void *)process->calls->data;
    uint32_t kept = 0;
    for (guint i = 0; i < process->calls->len; i++) {
        if (!calls[i].record.call) {
            if (i + 1 < process->calls->len && calls[i + 1].tid == calls[i].tid)
                calls[i + 1].follows_lookup = true;
            continue;
        }
        void *correlation = GUINT_TO_POINTER(calls[i].record.correlation);
        const struct held_call *last = kept ? &calls[kept - 1] : NULL;
        if (!last || last->tid != calls[i].tid || calls[i].record.start_ns >= last->record.end_ns ||
            calls[i].record.end_ns > last->record.end_ns) {
            calls[i].record.correlation = kept + 1;
            calls[kept++] = calls[i];
        }
        g_hash_table_insert(process->correlations, correlation, GUINT_TO_POINTER(kept));
    }
    g_array_set_size(process->calls, kept);
}

// The kinds of wait are numbered differently in each release, and the call's name tells them
// anyway.
static void read_streams_and_events(struct import *import, const char *table)
{
    FOR_ROWS (row, &import->database, table, "globalPid correlationId contextId streamId eventId") {
        struct process *process = row_process(import, &row, "globalPid");
        struct held_call *call = process ? process_call(process, &row) : NULL;
        if (!call)
            continue;
        const struct call_type *type = call_type_of(call->record.call);
        uint32_t stream = (uint32_t)row_integer(&row, "streamId"),
                 event = (uint32_t)row_integer(&row, "eventId");
        call->record.context = (uint16_t)row_integer(&row, "contextId");
        if ((type->traits & TRAIT_STREAM) && stream != NO_ID)
            call->record.stream = stream;
        if (event != NO_ID)
            call->record.object = (uint64_t)event + 1;
    }
}

// Only --cuda-memory-usage gives these.
static void read_allocations(struct import *import)
{
    FOR_ROWS (row, &import->database, "CUDA_GPU_MEMORY_USAGE_EVENTS",
              "globalPid correlationId? address bytes streamId?") {
        struct process *process = row_process(import, &row, "globalPid");
        struct held_call *call = process ? process_call(process, &row) : NULL;
        const struct call_type *type = call_type_of(call ? call->record.call : CALL_NONE);
        if (!call || (type->role != ROLE_ALLOCATE && type->role != ROLE_FREE))
            continue;
        call->record.object = (uint64_t)row_integer(&row, "address");
        if (type->role == ROLE_ALLOCATE)
            call->record.amount = (uint64_t)row_integer(&row, "bytes");
        if (type->traits & TRAIT_STREAM)
            call->record.stream = (uint32_t)row_integer(&row, "streamId");
    }
}

void import_calls(struct import *import)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL); // by name
    FOR_ROWS (row, &import->database, "CUPTI_ACTIVITY_KIND_RUNTIME",
              "globalTid start end nameId correlationId returnValue callchainId?") {
        const char *name = row_string(&row, "nameId");
        name = name ? name : "an unnamed call";
        if (!g_hash_table_contains(ids, name))
            g_hash_table_insert(ids, (void *)name, GUINT_TO_POINTER(id_named(name)));
        enum call_id id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, name));
        // Nsight Systems itself asks this at exit.
        if (id == CALL_cuCtxSynchronize && row_integer(&row, "returnValue") == CONTEXT_IS_DESTROYED)
            continue;
        struct process *process = row_process(import, &row, "globalTid");
        if (id && !process)
            process = row_new_process(import, &row, "globalTid");
        if (process && (id || g_str_equal(name, "cuLibraryGetKernel")))
            read_call(process, &row, name, id);
    }
    import_polls(import);
    for (guint i = 0; i < import->processes->len; i++)
        keep_outermost(import->processes->pdata[i]);
    read_streams_and_events(import, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION");
    read_streams_and_events(import, "CUPTI_ACTIVITY_KIND_CUDA_EVENT");
    read_allocations(import);
}
