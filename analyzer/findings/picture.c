// The small picture of each stream's activity, as it ran and as predicted.
#include "analyzer/findings/overview.h"
#include "analyzer/model/heap.h"

enum {
    MOST_ROWS = 8
};

struct canvas {
    int64_t start;
    double column_ns;
};

static void paint(const struct canvas *canvas, float *columns, int64_t start, int64_t end)
{
    double from = CLAMP((double)(start - canvas->start) / canvas->column_ns, 0, PICTURE_COLUMNS);
    double to = CLAMP((double)(end - canvas->start) / canvas->column_ns, 0, PICTURE_COLUMNS);
    for (int column = (int)from; column < to; column++)
        columns[column] =
            MIN(columns[column] + (float)(MIN(to, column + 1) - MAX(from, column)), 1);
}

// A fix may move work to a stream that the program does not have yet.
static uint32_t fixed_stream(const struct call *call, const struct operation *operation,
                             const struct scheduled *entry)
{
    return call_role(call) == ROLE_GRAPH_LAUNCH ? operation->stream : entry->stream;
}

static const struct scheduled *entry_of(const struct model *model, const struct scheduled *fixed,
                                        const struct operation *operation)
{
    bool shown = fixed && operation->call != NONE && fixed[operation->call].replayed &&
                 (model->calls[operation->call].marks & MARK_IN_SCOPE) &&
                 (model->calls[operation->call].marks & MARK_WORK);
    return shown ? &fixed[operation->call] : NULL;
}

// Returns each stream's row, plus one.
static uint32_t *choose_rows(struct report *report, const struct model *model,
                             const struct scheduled *fixed)
{
    uint32_t count = model->stream_count + model->context_count + model->thread_count;
    g_autofree struct keyed *streams = g_new(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        streams[i] = (struct keyed){0, i};
    for (const struct operation *operation = model->operations;
         operation < model->operations + model->operation_count; operation++) {
        int64_t ns = model_in_scope(model, operation->start, operation->end);
        const struct scheduled *entry = entry_of(model, fixed, operation);
        streams[operation->stream].key -= ns;
        if (entry && entry->stream >= model->stream_count)
            streams[entry->stream].key -= ns;
    }
    keyed_sort(streams, count);
    uint32_t *rows = g_new0(uint32_t, count), added = 0;
    for (uint32_t i = 0; i < MIN(count, MOST_ROWS); i++)
        rows[streams[i].index] = streams[i].key < 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!rows[i])
            continue;
        struct picture_row row = {i < model->stream_count
                                      ? report_keep(report, model->streams[i].label)
                                      : report_format(report, "new stream %u", ++added)};
        g_array_append_val(report->picture, row);
        rows[i] = report->picture->len;
    }
    return rows;
}

void overview_picture(struct report *report, const struct model *model,
                      const struct scheduled *fixed)
{
    if (!model->window_count)
        return;
    int64_t start = model->windows[0].start, end = model->windows[model->window_count - 1].end;
    struct canvas canvas = {start, (double)(end - start) / PICTURE_COLUMNS};
    g_autofree uint32_t *rows = choose_rows(report, model, fixed);
    struct picture_row *picture = (void *)report->picture->data;
    report->picture_has_fixes = fixed;
    for (const struct operation *operation = model->operations;
         operation < model->operations + model->operation_count; operation++) {
        if (rows[operation->stream])
            paint(&canvas, picture[rows[operation->stream] - 1].as_run, operation->start,
                  operation->end);
        const struct scheduled *entry = entry_of(model, fixed, operation);
        const struct call *call = entry ? &model->calls[operation->call] : NULL;
        uint32_t row = entry ? rows[fixed_stream(call, operation, entry)] : 0;
        if (!row)
            continue;
        double scale = (double)(entry->gpu_end - entry->gpu_start) /
                       (double)MAX(call->gpu_end - call->gpu_start, 1);
        paint(&canvas, picture[row - 1].fixed,
              entry->gpu_start + (int64_t)(scale * (double)(operation->start - call->gpu_start)),
              entry->gpu_start + (int64_t)(scale * (double)(operation->end - call->gpu_start)));
    }
}
