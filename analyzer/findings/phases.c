// The run as the report tells it: start-up, and the loops that matter.
#include "analyzer/base/heap.h"
#include "analyzer/findings/describe.h"
#include "analyzer/findings/overview.h"
#include "analyzer/thresholds.h"

enum {
    MOST_PARTS = 3,
    MOST_LOOPS_LISTED = 32
};

// "solve (solver.cu:120-164)"
static const char *name_loop(struct report *report, const struct loop_place *place)
{
    const struct frame *frame = place->frame;
    if (place->on_thread)
        return origin_telling_call(place->on_thread)
                   ? report_keep(report, place->on_thread->library_call)
                   : describe_site(report, place->on_thread).description;
    if (frame && frame->landmark && (!frame->function || frame_is_interpreter(frame)))
        return report_format(report, "the code around %s", frame->landmark);
    if (!frame || !frame->file)
        return frame && frame->function && !frame_is_interpreter(frame)
                   ? report_keep(report, frame->function)
                   : describe_place(report, frame).description;
    g_autofree char *file = g_path_get_basename(frame->file);
    g_autofree char *lines = place->last_line > frame->line
                                 ? g_strdup_printf("%s:%u-%u", file, frame->line, place->last_line)
                                 : g_strdup_printf("%s:%u", file, frame->line);
    return frame->function ? report_format(report, "%s (%s)", frame->function, lines)
                           : report_keep(report, lines);
}

// Threads that run the same code side by side are one loop, which the longest stands for.
static uint32_t count_threads(const struct loops *loops, const struct loop *loop)
{
    uint32_t count = 0;
    for (const struct loop *other = loops->loops; other < loops->loops + loops->loop_count;
         other++) {
        if (other->lead != loop->lead || other->marker != loop->marker)
            continue;
        if (other->elapsed > loop->elapsed || (other->elapsed == loop->elapsed && other < loop))
            return 0;
        count += other == loop || other->thread != loop->thread;
    }
    return count;
}

// A loop's first work may run beside the last of the loop before. That time is the longer one's, so
// that the loops' times add up.
static struct interval own_time(const struct loops *loops, const struct loop *loop)
{
    struct interval own = {loop->start, loop->end};
    for (uint32_t i = 0; i < loops->loop_count; i++) {
        const struct loop *other = &loops->loops[i];
        bool is_longer = other == loops->main || other->elapsed > loop->elapsed ||
                         (other->elapsed == loop->elapsed && other < loop);
        if (!other->matters || other->lead != i || !is_longer)
            continue;
        if (other->start <= own.start)
            own.start = CLAMP(other->end, own.start, own.end);
        else
            own.end = MIN(own.end, other->start);
    }
    return own;
}

static struct host_code longest_host_code(struct report *report, const struct model *model,
                                          const struct loops *loops, struct interval time)
{
    struct breakdown own;
    breakdown_init(&own);
    bool is_all = model_in_scope(model, time.start, time.end) == loops->steady.elapsed;
    if (model->host_sample_count && !is_all) {
        struct model narrowed = model_narrowed(model, &time, 1);
        if (narrowed.window_count)
            overview_times(report, &narrowed, &own);
        g_free(narrowed.windows);
    }
    const GArray *functions = (is_all ? &report->steady : &own)->host_functions;
    struct host_code longest =
        functions->len ? g_array_index(functions, struct host_code, 0) : (struct host_code){0};
    breakdown_clear(&own);
    return longest;
}

static void list_loops(struct report *report, const struct model *model, const struct loops *loops)
{
    g_autoptr(GArray) ranked = g_array_new(false, false, sizeof(struct keyed));
    for (uint32_t i = 0; i < loops->loop_count; i++) {
        const struct loop *loop = &loops->loops[i], *outer = loops_outermost(loops, loop);
        uint32_t threads = outer->matters ? count_threads(loops, outer) : 0;
        if (threads && !loop_serves(outer, &loops->loops[outer->lead]))
            g_array_append_val(ranked, ((struct keyed){-loop->elapsed, i, threads}));
    }
    keyed_sort((void *)ranked->data, ranked->len);
    for (guint i = 0; i < MIN(ranked->len, MOST_LOOPS_LISTED); i++) {
        struct keyed entry = g_array_index(ranked, struct keyed, i);
        const struct loop *loop = &loops->loops[entry.index];
        struct loop_time listed = {.role = loop == loops->main         ? LOOP_MAIN
                                           : loop->parent != NONE      ? LOOP_NESTED
                                           : loop->lead == entry.index ? LOOP_OTHER
                                                                       : LOOP_BESIDE,
                                   .site = describe_place(report, loop->place.frame),
                                   .last_line = loop->place.last_line,
                                   .name = name_loop(report, &loop->place),
                                   .iterations = loop->iterations,
                                   .period = loop->period,
                                   .threads = entry.tag,
                                   .start_ns = loop->start,
                                   .elapsed_ns = loop->elapsed};
        struct interval own = {loop->start, loop->end};
        if (listed.role == LOOP_OTHER) {
            own = own_time(loops, loop);
            listed.start_ns = own.start;
            listed.elapsed_ns = model_in_scope(model, own.start, own.end);
        }
        if (listed.role == LOOP_MAIN && loop->elapsed == loops->steady.elapsed)
            listed.kernels_ns = report->steady.kernels_ns;
        else if (listed.role == LOOP_MAIN || listed.role == LOOP_OTHER)
            listed.kernels_ns = model_busy_time(model, own.start, own.end).kernels;
        if (listed.role <= LOOP_OTHER)
            listed.host_code = longest_host_code(report, model, loops, own);
        g_array_append_val(report->loops, listed);
    }
}

// Loops that follow each other have an iteration in common only if they count alike.
static void count_iterations(struct report *report, const struct loops *loops)
{
    report->iterations = loops->main->iterations;
    for (uint32_t i = 0; i < loops->loop_count; i++) {
        const struct loop *loop = &loops->loops[i];
        if (!loop->matters || loop->lead != i)
            continue;
        report->loop_count++;
        if (!loops_are_twins(loop, loops->main))
            report->iterations = 0;
    }
}

// "copies", or where one line has most of their time, "copies at app.cu:12 in main".
static const char *name_work(struct report *report, const char *kind, int64_t ns,
                             const struct place *top, int64_t top_ns)
{
    return 2 * top_ns > ns ? report_format(report, "%s at %s", kind, top->description) : kind;
}

// Lists the largest parts of a time outside the loops.
static void split_stretch(struct report *report, const struct model *stretch, GArray *listed)
{
    struct breakdown breakdown;
    breakdown_init(&breakdown);
    overview_times(report, stretch, &breakdown);
    // Finding the lines takes a pass over all of a long trace.
    if (stretch->elapsed > report->steady.elapsed_ns)
        overview_tops(report, stretch, &breakdown);
    struct kernel_time kernel = breakdown.top_kernels->len
                                    ? g_array_index(breakdown.top_kernels, struct kernel_time, 0)
                                    : (struct kernel_time){0};
    struct copy_time copy = breakdown.top_copies->len
                                ? g_array_index(breakdown.top_copies, struct copy_time, 0)
                                : (struct copy_time){0};
    int64_t copying = breakdown.gpu_busy_ns - breakdown.kernels_ns;
    const struct call_time *costliest = &breakdown.costliest_call;
    int64_t in_calls = breakdown.times[PART_IN_CALLS] - breakdown.loading_ns;
    int64_t unnamed = breakdown.times[PART_HOST_CODE];
    for (guint i = 0; i < breakdown.host_functions->len; i++) {
        const struct host_code *code =
            &g_array_index(breakdown.host_functions, struct host_code, i);
        g_autofree char *name = host_code_describe(code);
        struct time_part part = {code->is_users ? "host-function" : "library",
                                 report_keep(report, name), code->ns, code->in_next_run};
        if ((double)part.ns > TRIFLE_SHARE * (double)stretch->elapsed)
            g_array_append_val(listed, part);
        unnamed -= code->is_users && (double)part.ns <= TRIFLE_SHARE * (double)stretch->elapsed
                       ? 0
                       : part.ns;
    }
    const struct time_part parts[] = {
        {"host-code", listed->len ? "other host code" : "host code", unnamed},
        {"loading", "loading and compiling kernels", breakdown.loading_ns},
        {"costliest-call",
         costliest->ns
             ? report_format(report, "%s at %s", costliest->name, costliest->site.description)
             : NULL,
         costliest->ns},
        {"calls", costliest->ns ? "other CUDA calls" : "CUDA calls", in_calls - costliest->ns},
        {"kernels", name_work(report, "kernels", breakdown.kernels_ns, &kernel.site, kernel.ns),
         breakdown.kernels_ns},
        {"transfers", name_work(report, "copies", copying, &copy.site, copy.ns), copying,
         copy.pageable && copy.count < LEAST_ITERATIONS
             ? "Pinning memory for so few copies costs about what it saves."
             : NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if ((double)parts[i].ns > TRIFLE_SHARE * (double)stretch->elapsed)
            g_array_append_val(listed, parts[i]);
    time_parts_sort(listed);
    g_array_set_size(listed, MIN(listed->len, MOST_PARTS));
    breakdown_clear(&breakdown);
}

void overview_loops(struct report *report, const struct model *model, const struct loops *loops)
{
    if (!loops->main)
        return;
    overview_times(report, &loops->steady, &report->steady);
    overview_tops(report, &loops->steady, &report->steady);
    list_loops(report, model, loops);
    count_iterations(report, loops);
    split_stretch(report, &loops->start_up, report->start_up);
    if ((double)loops->rest.elapsed >= TRIFLE_SHARE * (double)model->elapsed)
        split_stretch(report, &loops->rest, report->rest);
    report->loops_untraced_ns = loops->steady.elapsed;
    report->start_up_ns = loops->start_up.elapsed;
    report->before_start_up_ns = model->explicit_scope ? 0 : model->windows[0].start;
}
