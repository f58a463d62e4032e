// How and where each process was run.
#include <inttypes.h>
#include <string.h>

#include "analyzer/nsys/process.h"
#include "trace/job.h"
#include "trace/nsys.h"

enum {
    LONGEST_THREAD_NAME = 15
};

static const struct launcher {
    const char *rank, *ranks;
    bool always_counts;
} launchers[] = {
#include "trace/launchers.def"
};

static void tell_all(struct import *import, const char *key, const char *value)
{
    for (guint i = 0; value && i < import->processes->len; i++)
        process_fact(import->processes->pdata[i], key, value);
}

// Takes NAME=value, or NAME="value".
static void add_variable(GHashTable *variables, const char *text)
{
    const char *value = strchr(text, '=');
    if (!value)
        return;
    bool is_quoted = value[1] == '"' && value[2] && g_str_has_suffix(value, "\"");
    g_hash_table_insert(variables, g_strndup(text, (gsize)(value - text)),
                        is_quoted ? g_strndup(value + 2, strlen(value) - 3) : g_strdup(value + 1));
}

// A process may keep the name of a wrapper, such as env or numactl, that became the program. Its
// main thread has the program's, but only the start of it.
static void find_programs(struct import *import, const GPtrArray *words)
{
    FOR_ROWS (row, &import->database, "ThreadNames", "globalTid nameId") {
        struct process *process = row_process(import, &row, "globalTid");
        const char *name = row_string(&row, "nameId");
        if (!process || !name || row_tid(&row, "globalTid") != process->pid)
            continue;
        for (guint i = 0; i < words->len; i++) {
            g_autofree char *base = g_path_get_basename(words->pdata[i]);
            if (!strncmp(base, name, LONGEST_THREAD_NAME)) {
                process_fact(process, TRACE_FACT_PROGRAM, words->pdata[i]);
                break;
            }
        }
    }
}

// Old releases have only the variables of nsys itself, which the program's then replace.
static void read_settings(struct import *import, GHashTable *variables)
{
    FOR_ROWS (row, &import->database, "TARGET_INFO_SYSTEM_ENV", "name value") {
        if (g_str_equal(row_text(&row, "name"), "Hostname"))
            tell_all(import, TRACE_FACT_HOST, row_text(&row, "value"));
        if (!g_str_equal(row_text(&row, "name"), "DeviceEnvironment"))
            continue;
        g_auto(GStrv) settings = g_strsplit(row_text(&row, "value"), ";", -1);
        for (char **setting = settings; *setting; setting++)
            add_variable(variables, *setting);
    }
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    FOR_ROWS (row, &import->database, "META_DATA_CAPTURE", "name value") {
        const char *name = row_text(&row, "name");
        if (g_str_equal(name, "PROCESS_0:ENVIRONMENT_VARIABLE"))
            add_variable(variables, row_text(&row, "value"));
        else if ((g_str_equal(name, "START_DELAY_MS") && row_integer(&row, "value")) ||
                 (g_str_equal(name, "START_TRIGGER") &&
                  !g_str_equal(row_text(&row, "value"), "Immediate")))
            tell_all(import, TRACE_FACT_UNSEEN_SET_UP, "");
        else if (g_str_equal(name, "PROCESS_0:COMMAND") ||
                 g_str_has_prefix(name, "PROCESS_0:ARGUMENT_"))
            g_ptr_array_add(words, g_strdup(row_text(&row, "value")));
    }
    find_programs(import, words);
    g_ptr_array_add(words, NULL);
    g_autofree char *command = g_strjoinv(" ", (char **)words->pdata);
    tell_all(import, TRACE_FACT_COMMAND, *command ? command : NULL);
}

static void tell_cuda_variable(void *name, void *value, void *import)
{
    g_autofree char *key = g_strconcat(TRACE_FACT_ENV, name, NULL);
    if (g_str_has_prefix(name, "CUDA_"))
        tell_all(import, key, value);
}

// Either nsys ran the launcher, and the file has all ranks; or the launcher ran nsys, for each.
static void read_ranks(struct import *import, GHashTable *variables)
{
    for (size_t i = G_N_ELEMENTS(launchers); import->processes->len == 1 && i--;) {
        const char *ranks =
            launchers[i].ranks ? g_hash_table_lookup(variables, launchers[i].ranks) : NULL;
        if (!ranks || g_ascii_strtoll(ranks, NULL, 10) < 2)
            continue;
        tell_all(import, TRACE_FACT_RANKS, ranks);
        tell_all(import, TRACE_FACT_RANK, g_hash_table_lookup(variables, launchers[i].rank));
    }
    g_autofree char *count = g_strdup_printf("%u", import->processes->len);
    tell_all(import, TRACE_FACT_RANKS, import->processes->len > 1 ? count : NULL);
    FOR_ROWS (row, &import->database, "MPI_RANKS", "globalTid rank") {
        struct process *process = row_process(import, &row, "globalTid");
        if (process)
            process_fact(process, TRACE_FACT_RANK, row_text(&row, "rank"));
    }
}

static void read_processes(struct import *import)
{
    // A process has a row for each program that it has run, and the last is the one that counts.
    FOR_ROWS (row, &import->database, "PROCESSES", "pid name") {
        struct process *process = process_with_pid(import, row_integer(&row, "pid"));
        if (process && row_has(&row, "name"))
            process_fact(process, TRACE_FACT_PROGRAM, row_text(&row, "name"));
    }
    FOR_ROWS (row, &import->database, "DIAGNOSTIC_EVENT", "globalPid text") {
        struct process *process = row_process(import, &row, "globalPid");
        if (process && g_str_has_prefix(row_text(&row, "text"), "Not all CUDA events"))
            process_fact(process, TRACE_FACT_CUPTI_PROBLEM,
                         "Nsight Systems says that it may not have collected them all");
    }
    for (guint i = 0; i < import->processes->len; i++) {
        struct process *process = import->processes->pdata[i];
        g_autofree char *ns = g_strdup_printf("%" PRIu64, process->migration_ns);
        if (process->migration_ns)
            process_fact(process, TRACE_FACT_MIGRATION, ns);
    }
}

void import_facts(struct import *import)
{
    g_autoptr(GHashTable) variables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tell_all(import, TRACE_FACT_NSYS, import->database.release ? import->database.release : "");
    read_processes(import);
    read_settings(import, variables);
    g_hash_table_foreach(variables, tell_cuda_variable, import);
    read_ranks(import, variables);
    for (guint i = 0; i < import->processes->len; i++)
        ((struct process *)import->processes->pdata[i])->loads_eagerly =
            !g_strcmp0(g_hash_table_lookup(variables, "CUDA_MODULE_LOADING"), "EAGER");
}
