// The small picture of each stream's activity, as it ran and as predicted: of a few iterations of
// the main loop, or else of the whole analysed time.
#include "analyzer/base/heap.h"
#include "analyzer/findings/overview.h"
#include "analyzer/replay/program.h"

enum {
    MOST_ROWS = 8
};

// Both sides have one scale, and each its own stretch of time.
struct scene {
    const struct model *model;
    const struct scheduled *fixed;
    struct interval as_run, with_fixes;
    double column_ns;
};

// One operation on one side.
struct stroke {
    uint32_t stream;
    double from, to; // columns
};

static struct stroke stroke_in(const struct scene *scene, struct interval side, uint32_t stream,
                               int64_t start, int64_t end)
{
    double from = (double)(CLAMP(start, side.start, side.end) - side.start) / scene->column_ns;
    double to = (double)(CLAMP(end, side.start, side.end) - side.start) / scene->column_ns;
    return (struct stroke){stream, MIN(from, PICTURE_COLUMNS), MIN(to, PICTURE_COLUMNS)};
}

// A fix may move work to a stream that the program does not have yet.
static struct stroke stroke_of(const struct scene *scene, const struct call *call,
                               const struct operation *operation, bool with_fixes)
{
    if (!with_fixes)
        return stroke_in(scene, scene->as_run, operation->stream, operation->start, operation->end);
    const struct scheduled *entry = scene->fixed ? &scene->fixed[call - scene->model->calls] : NULL;
    if (!entry || !entry->replayed || !(call->marks & MARK_IN_SCOPE) || !(call->marks & MARK_WORK))
        return (struct stroke){operation->stream};
    double scale = (double)(entry->gpu_end - entry->gpu_start) /
                   (double)MAX(call->gpu_end - call->gpu_start, 1);
    return stroke_in(
        scene, scene->with_fixes,
        call_role(call) == ROLE_GRAPH_LAUNCH ? operation->stream : entry->stream,
        entry->gpu_start + (int64_t)(scale * (double)(operation->start - call->gpu_start)),
        entry->gpu_start + (int64_t)(scale * (double)(operation->end - call->gpu_start)));
}

static void each_stroke(const struct scene *scene,
                        void (*take)(struct stroke stroke, bool with_fixes, void *data), void *data)
{
    const struct model *model = scene->model;
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++)
        for (uint32_t i = 0; i < call->operation_count; i++)
            for (int side = 0; side < 2; side++) {
                struct stroke stroke =
                    stroke_of(scene, call, &model->operations[call->first_operation + i], side);
                if (stroke.to > stroke.from)
                    take(stroke, side, data);
            }
}

static void weigh_stream(struct stroke stroke, G_GNUC_UNUSED bool with_fixes, void *streams)
{
    enum {
        PARTS_OF_A_COLUMN = 1 << 24
    };
    ((struct keyed *)streams)[stroke.stream].key -=
        1 + (int64_t)((stroke.to - stroke.from) * PARTS_OF_A_COLUMN);
}

// Returns each stream's row, plus one.
static uint32_t *choose_rows(struct report *report, const struct scene *scene)
{
    const struct model *model = scene->model;
    uint32_t count =
        model->stream_count + model->context_count + MOST_BRANCHES + model->thread_count;
    g_autofree struct keyed *streams = g_new(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        streams[i] = (struct keyed){0, i};
    each_stroke(scene, weigh_stream, streams);
    keyed_sort(streams, count);
    uint32_t *rows = g_new0(uint32_t, count), added = 0;
    for (uint32_t i = 0; i < count && streams[i].key < 0; i++) {
        rows[streams[i].index] = i < MOST_ROWS;
        report->picture_rows_left_out += i >= MOST_ROWS;
    }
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

struct canvas {
    const uint32_t *rows;
    struct picture_row *picture;
};

static void paint(struct stroke stroke, bool with_fixes, void *data)
{
    const struct canvas *canvas = data;
    if (!canvas->rows[stroke.stream])
        return;
    struct picture_row *row = &canvas->picture[canvas->rows[stroke.stream] - 1];
    float *columns = with_fixes ? row->fixed : row->as_run;
    for (int column = (int)stroke.from; column < stroke.to; column++)
        columns[column] = MIN(
            columns[column] + (float)(MIN(stroke.to, column + 1) - MAX(stroke.from, column)), 1);
}

// Each side runs from the first work of those iterations to the end of their last.
static void frame_iterations(struct scene *scene, const struct excerpt *excerpt,
                             const struct loop *loop)
{
    scene->as_run = scene->with_fixes = (struct interval){INT64_MAX, 0};
    for (uint32_t i = 0;
         i < scene->model->call_count && excerpt_original(excerpt, i) <= loop->last_shown_call;
         i++) {
        const struct call *call = &scene->model->calls[i];
        const struct scheduled *entry =
            scene->fixed && scene->fixed[i].replayed ? &scene->fixed[i] : NULL;
        if (excerpt_original(excerpt, i) < loop->first_call || call->thread != loop->thread ||
            !call_gives_work(call))
            continue;
        scene->as_run = (struct interval){MIN(scene->as_run.start, call->gpu_start),
                                          MAX(scene->as_run.end, call->gpu_end)};
        if (entry && call->direction != TRACE_HOST_TO_HOST) // which its fix takes off the GPU
            scene->with_fixes = (struct interval){MIN(scene->with_fixes.start, entry->gpu_start),
                                                  MAX(scene->with_fixes.end, entry->gpu_end)};
    }
    scene->with_fixes.start = MIN(scene->with_fixes.start, scene->with_fixes.end);
}

void overview_picture(struct report *report, const struct excerpt *excerpt,
                      const struct scheduled *fixed)
{
    const struct model *model = excerpt->model;
    const struct loop *loop = excerpt->loops->main;
    if (!model->window_count)
        return;
    struct scene scene = {
        model, fixed, {model->windows[0].start, model->windows[model->window_count - 1].end}};
    scene.with_fixes = scene.as_run;
    if (loop) {
        frame_iterations(&scene, excerpt, loop);
        report->picture_scope =
            !loop->shown_iterations
                ? "part of an iteration"
                : report_format(report, "%u iteration%s", loop->shown_iterations,
                                PLURAL(loop->shown_iterations));
    } else if (excerpt->folding) {
        return; // most of the calls are not at hand
    }
    if (scene.as_run.end <= scene.as_run.start)
        return;
    scene.column_ns = (double)(scene.as_run.end - scene.as_run.start) / PICTURE_COLUMNS;
    g_autofree uint32_t *rows = choose_rows(report, &scene);
    each_stroke(&scene, paint, &(struct canvas){rows, (void *)report->picture->data});
    report->picture_has_fixes = fixed && (!loop || report_whole_saving(report).in_loops);
}
