#include "analyzer/cli/glance.h"

#include <glib.h>
#include <string.h>

#include "trace/job.h"
#include "trace/reader.h"

// NULL unless the record is that fact.
static const char *value_of(const struct trace_record *record, const char *key)
{
    if (!key || record->kind != TRACE_FACT)
        return NULL;
    const char *text = ((const struct trace_fact *)record)->text;
    return g_str_has_prefix(text, key) && text[strlen(key)] == '=' ? text + strlen(key) + 1 : NULL;
}

char *glance_fact(const char *path, const char *key, const char *last)
{
    struct trace_reader reader;
    if (!trace_reader_open(&reader, path))
        return NULL;
    char *value = NULL;
    const struct trace_record *record;
    while (!value && (record = trace_reader_next(&reader)) && !value_of(record, last))
        value = g_strdup(value_of(record, key));
    trace_reader_close(&reader);
    return value;
}

bool glance_has_other_ranks(const char *path)
{
    // The command is the last of the facts that a process starts with.
    g_autofree char *rank = glance_fact(path, TRACE_FACT_RANK, TRACE_FACT_COMMAND);
    g_autofree char *ranks = rank ? glance_fact(path, TRACE_FACT_RANKS, TRACE_FACT_COMMAND) : NULL;
    return job_has_other_ranks(rank, ranks);
}

bool glance_is_idle(const char *path)
{
    struct trace_reader reader;
    if (!trace_reader_open(&reader, path))
        return false;
    bool idle = reader.header.end_ns && !reader.header.stop_errno;
    for (const struct trace_record *record; idle && (record = trace_reader_next(&reader));)
        idle = record->kind != TRACE_CALL && record->kind != TRACE_KERNEL &&
               !value_of(record, TRACE_FACT_CAPTURE) && !value_of(record, TRACE_FACT_CUPTI_PROBLEM);
    idle &= !reader.cut && !reader.damaged_places;
    trace_reader_close(&reader);
    return idle && !glance_has_other_ranks(path);
}

bool glance_has_fact(const char *path, const char *key)
{
    g_autofree char *value = glance_fact(path, key, NULL);
    return value;
}

bool glance_is_growing(const char *path)
{
    struct trace_reader reader;
    if (!trace_reader_open(&reader, path))
        return false;
    g_autofree char *process = g_strdup_printf("/proc/%u", reader.header.pid);
    bool is_growing = !reader.header.end_ns && g_file_test(process, G_FILE_TEST_EXISTS);
    trace_reader_close(&reader);
    return is_growing;
}
