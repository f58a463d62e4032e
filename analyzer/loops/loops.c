#include "analyzer/loops/loops.h"

#include "analyzer/base/heap.h"
#include "analyzer/loops/thread_loops.h"
#include "analyzer/thresholds.h"

// The longest loop with kernels that a loop of copies may be preparing, or NULL.
static const struct loop *prepared_by(const struct loops *loops, const struct loop *copies)
{
    const struct loop *longest = NULL;
    for (const struct loop *loop = loops->loops;
         !copies->runs_kernels && loop < loops->loops + loops->loop_count; loop++)
        if (loop->runs_kernels && loop->parent == NONE && loop->end > copies->start &&
            (!longest || loop->elapsed > longest->elapsed))
            longest = loop;
    return longest;
}

static bool runs_beside(const struct loop *loop, const struct loop *lead)
{
    int64_t shared = MIN(loop->end, lead->end) - MAX(loop->start, lead->start);
    return loop->thread != lead->thread &&
           2 * shared >= MIN(loop->end - loop->start, lead->end - lead->start);
}

// Where the loop serves one of the user's that holds more lines, that one is the program's.
static bool is_servant(const struct loops *loops, const struct loop *loop)
{
    for (const struct loop *other = loops->loops; other < loops->loops + loops->loop_count; other++)
        if (other->parent == NONE && runs_beside(loop, other) && loop_serves(loop, other) &&
            !loop_serves(other, loop))
            return true;
    return false;
}

// The outermost loops, the longest first but for those that prepare or serve another.
static GArray *rank_loops(const struct loops *loops)
{
    GArray *ranked = g_array_new(false, false, sizeof(struct keyed));
    for (uint32_t i = 0; i < loops->loop_count; i++) {
        const struct loop *loop = &loops->loops[i], *prepared = prepared_by(loops, loop);
        bool prepares =
            prepared && (loop->iterations <= prepared->iterations ||
                         (double)loop->elapsed * loop->iterations <
                             PREPARATION_FACTOR * (double)prepared->elapsed * prepared->iterations);
        if (loop->parent == NONE)
            g_array_append_val(
                ranked,
                ((struct keyed){prepares || is_servant(loops, loop) ? 0 : -loop->elapsed, i}));
    }
    keyed_sort((void *)ranked->data, ranked->len);
    return ranked;
}

// A loop's lead is the first in rank that it runs beside, if only by way of others.
static void find_leads(struct loops *loops, const struct keyed *ranked, guint count)
{
    g_autofree struct loop **led = g_new(struct loop *, count);
    for (guint i = 0; i < count; i++) {
        guint found = 0;
        if (loops->loops[ranked[i].index].lead == NONE) {
            led[found++] = &loops->loops[ranked[i].index];
            led[0]->lead = ranked[i].index;
        }
        for (guint next = 0; next < found; next++)
            for (guint j = i + 1; j < count; j++) {
                struct loop *other = &loops->loops[ranked[j].index];
                if (other->lead == NONE && runs_beside(other, led[next])) {
                    other->lead = ranked[i].index;
                    led[found++] = other;
                }
            }
    }
}

static bool is_lasting(const struct loop *loop)
{
    return loop->iterations + loop->warm_up >=
           (loop->runs_kernels ? LASTING_ITERATIONS : CERTAIN_ITERATIONS);
}

// A few warm-up launches, the passes of one sort, or the copies that fetch a long kernel's results,
// are loops too.
static bool is_programs_work(const struct model *model, const struct loop *loop)
{
    if (loop->runs_kernels && loop->iterations >= CERTAIN_ITERATIONS)
        return true;
    int64_t rest = model_in_scope(model, loop->place.library ? 0 : loop->end, model->end);
    if (!is_lasting(loop) && loop->elapsed < SHORT_RUN &&
        (double)loop->elapsed < TRIFLE_SHARE * (double)rest)
        return false;
    if (loop->runs_kernels)
        return model_busy_time(model, loop->end, model->end).kernels <= loop->elapsed;
    int64_t own = loop->elapsed - model_busy_time(model, loop->start, loop->end).kernels;
    return model_busy_time(model, 0, model->end).kernels <= own;
}

// A short first run through the main loop's code, as when a model is warmed up; or a framework's
// trials within one call, as when cuDNN seeks the fastest algorithm.
static bool is_rehearsal(const struct loops *loops, const struct loop *loop)
{
    const struct loop *main = loops->main;
    if (loop->end <= main->start && loop->place.library && loop->place.frame &&
        loop->place.frame->is_python && !is_lasting(loop))
        return true;
    if (loop->end > main->start || 2 * loop->elapsed > main->elapsed || !loop->place.frame ||
        !loop->place.frame->line)
        return false;
    for (const struct loop *other = loops->loops; other < loops->loops + loops->loop_count; other++)
        if (loops_outermost(loops, other) == main && other->place.frame &&
            frame_same_line(other->place.frame, loop->place.frame))
            return true;
    return false;
}

static void choose_what_matters(struct loops *loops, const struct keyed *ranked, guint count)
{
    const struct loop *main = loops->main;
    for (guint i = 0; i < count; i++) {
        struct loop *loop = &loops->loops[ranked[i].index];
        bool is_twin = loops_are_twins(loop, main) &&
                       (double)loop->elapsed >= TWIN_LOOP_SHARE * (double)main->elapsed;
        bool is_large = loop->iterations >= MIN(LASTING_ITERATIONS, main->iterations) &&
                        (double)-ranked[i].key >= OTHER_LOOP_SHARE * (double)main->elapsed &&
                        !is_rehearsal(loops, loop);
        loop->matters =
            loop->lead == ranked[i].index ? is_twin || is_large : loops->loops[loop->lead].matters;
    }
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct interval *)left)->start, ((const struct interval *)right)->start);
}

// Sorts the intervals, and makes one of those that touch.
static GArray *unite(GArray *intervals)
{
    g_array_sort(intervals, compare_starts);
    struct interval *all = (void *)intervals->data;
    guint kept = 0;
    for (guint i = 0; i < intervals->len; i++) {
        if (kept && all[i].start <= all[kept - 1].end)
            all[kept - 1].end = MAX(all[kept - 1].end, all[i].end);
        else
            all[kept++] = all[i];
    }
    return g_array_set_size(intervals, kept);
}

static void divide_time(struct loops *loops, const struct model *model)
{
    g_autoptr(GArray) steady = g_array_new(false, false, sizeof(struct interval));
    GArray *issues = g_array_new(false, false, sizeof(struct interval));
    for (const struct loop *loop = loops->loops; loop < loops->loops + loops->loop_count; loop++) {
        // A servant's first iterations may belong to its lead's warm-up.
        if (!loop->matters || is_servant(loops, loop))
            continue;
        g_array_append_val(steady, ((struct interval){loop->start, loop->end}));
        g_array_append_val(issues, ((struct interval){model->calls[loop->first_call].start,
                                                      model->calls[loop->last_call].end}));
    }
    if (!loops->main)
        g_array_append_val(steady, ((struct interval){0, INT64_MAX}));
    const struct interval *times = (const void *)unite(steady)->data;
    loops->steady = model_narrowed(model, times, steady->len);
    loops->start_up = model_narrowed(model, &(struct interval){0, times->start}, 1);
    g_autofree struct interval *after = g_new(struct interval, steady->len);
    for (guint i = 0; i < steady->len; i++)
        after[i] =
            (struct interval){times[i].end, i + 1 < steady->len ? times[i + 1].start : INT64_MAX};
    loops->rest = model_narrowed(model, after, steady->len);
    if (!loops->main)
        g_array_append_val(issues, ((struct interval){0, INT64_MAX}));
    unite(issues);
    TAKE_ARRAY(loops, issue, issues);
}

struct loops *loops_find(const struct model *model)
{
    struct loops *loops = g_new0(struct loops, 1);
    GArray *found = thread_loops_find(model);
    TAKE_ARRAY(loops, loop, found);
    g_autoptr(GArray) ranking = rank_loops(loops);
    const struct keyed *ranked = (const void *)ranking->data;
    find_leads(loops, ranked, ranking->len);
    if (ranking->len && is_programs_work(model, &loops->loops[ranked[0].index])) {
        loops->main = &loops->loops[ranked[0].index];
        choose_what_matters(loops, ranked, ranking->len);
    }
    divide_time(loops, model);
    return loops;
}

void loops_free(struct loops *loops)
{
    for (uint32_t i = 0; i < loops->loop_count; i++)
        g_clear_pointer(&loops->loops[i].blocks, g_array_unref);
    g_free(loops->loops);
    g_free(loops->issues);
    g_free(loops->steady.windows);
    g_free(loops->start_up.windows);
    g_free(loops->rest.windows);
    g_free(loops);
}

bool loops_hold(const struct loops *loops, const struct call *call)
{
    uint32_t low = 0, high = loops->issue_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (loops->issues[middle].end <= call->start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < loops->issue_count && loops->issues[low].start <= call->start;
}

const struct loop *loops_outermost(const struct loops *loops, const struct loop *loop)
{
    while (loop->parent != NONE)
        loop = &loops->loops[loop->parent];
    return loop;
}

bool loops_are_lasting(const struct loops *loops)
{
    return loops->main && is_lasting(loops->main);
}

bool loop_serves(const struct loop *loop, const struct loop *served)
{
    const struct frame *own = loop->place.frame, *outer = served->place.frame;
    return own && outer && own->is_python && own->file == outer->file &&
           loop->marker != served->marker && own->line >= outer->line &&
           loop->place.last_line <= served->place.last_line;
}

bool loops_are_twins(const struct loop *one, const struct loop *other)
{
    return one->iterations + one->warm_up == other->iterations + other->warm_up;
}

bool loops_fill_scope(const struct loops *loops, const struct model *model)
{
    return 2 * loops->steady.elapsed >= model->elapsed;
}
