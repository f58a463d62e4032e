#include "analyzer/cli/trace_index.h"

#include <string.h>
#include <unistd.h>

#include "analyzer/cli/glance.h"
#include "analyzer/cli/terminal.h"
#include "trace/format.h"

bool trace_index_create(struct trace_index *index)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *name = NULL;
    int fd = g_file_open_tmp("cctrace-index-XXXXXX", &name, &error);
    if (fd < 0)
        return complain("%s; set TMPDIR to a writable folder", error->message);
    close(fd);
    *index = (struct trace_index){g_canonicalize_filename(name, NULL)};
    return true;
}

void trace_index_remove(struct trace_index *index)
{
    unlink(index->path);
    g_clear_pointer(&index->path, g_free);
}

static GPtrArray *read_new(const struct trace_index *index, GError **error)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = NULL;
    gsize size = 0;
    g_file_get_contents(index->path, &text, &size, error);
    for (gsize at = 0, number = 0; at < size; at += strlen(text + at) + 1)
        if (number++ >= index->taken)
            g_ptr_array_add(paths, g_strdup(text + at));
    return paths;
}

// The user may have moved or deleted an earlier window's trace by now.
static GPtrArray *take(struct trace_index *index, GPtrArray *paths)
{
    index->taken += paths->len;
    for (guint i = paths->len; index->is_manual && i--;)
        if (access(paths->pdata[i], F_OK) || glance_has_fact(paths->pdata[i], TRACE_FACT_STOPPED))
            g_ptr_array_remove_index(paths, i);
    return paths;
}

GPtrArray *trace_index_take(struct trace_index *index)
{
    g_autoptr(GError) error = NULL;
    GPtrArray *paths = read_new(index, &error);
    if (error)
        complain_of(error);
    return take(index, paths);
}

GPtrArray *trace_index_take_closed(struct trace_index *index)
{
    g_autoptr(GPtrArray) paths = read_new(index, NULL);
    for (guint i = 0; i < paths->len; i++)
        if (glance_is_growing(paths->pdata[i]))
            return NULL;
    for (; index->examined < index->taken + paths->len; index->examined++) {
        const char *path = paths->pdata[index->examined - index->taken];
        if (glance_has_fact(path, TRACE_FACT_WINDOW_END)) {
            index->examined = index->taken + paths->len;
            return take(index, g_steal_pointer(&paths));
        }
    }
    return NULL;
}
