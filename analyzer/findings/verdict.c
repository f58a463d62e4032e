// The report's opening, in plain words.
#include "analyzer/findings/describe.h"
#include "analyzer/findings/overview.h"
#include "analyzer/model/occupancy.h"
#include "analyzer/model/units.h"

#define SAY(report, ...) \
    g_ptr_array_add((report)->verdict, (void *)report_format(report, __VA_ARGS__))

struct usage {
    double mean_share; // of the GPU that a kernel takes, weighted by time
    int64_t kernel_ns;
    unsigned streams;                           // with more than a trifle of the work
    unsigned threads, on_legacy, on_per_thread; // threads that launch kernels
};

// The legacy stream usually has a little set-up work, which does not make it one of "your streams".
static unsigned count_streams(const struct model *model)
{
    g_autofree int64_t *times = g_new0(int64_t, model->stream_count);
    int64_t total = 0;
    unsigned count = 0;
    for (const struct operation *operation = model->operations;
         operation < model->operations + model->operation_count; operation++) {
        int64_t ns = model_in_scope(model, operation->start, operation->end);
        times[operation->stream] += ns;
        total += ns;
    }
    for (uint32_t i = 0; i < model->stream_count; i++)
        count += times[i] > (model->streams[i].kind == TRACE_STREAM_LEGACY ? total / 10 : 0);
    return total > model->elapsed / 10 ? count : MIN(count, 1);
}

static struct usage find_usage(const struct model *model)
{
    enum {
        LAUNCHES = 1,
        LEGACY = 2,
        PER_THREAD = 4
    };
    struct usage usage = {0};
    g_autofree uint8_t *threads = g_new0(uint8_t, model->thread_count);
    for (const struct operation *kernel = model->operations;
         kernel < model->operations + model->operation_count; kernel++) {
        const struct call *call = kernel->call == NONE ? NULL : &model->calls[kernel->call];
        if (kernel->shape == NONE || !call || !(call->marks & MARK_IN_SCOPE))
            continue;
        const struct stream *stream = &model->streams[kernel->stream];
        usage.kernel_ns += kernel->end - kernel->start;
        usage.mean_share += claim_of(model, kernel).share * (double)(kernel->end - kernel->start);
        threads[call->thread] |= LAUNCHES | (stream->kind == TRACE_STREAM_LEGACY ? LEGACY : 0) |
                                 (stream->per_thread ? PER_THREAD : 0);
    }
    usage.mean_share /= (double)MAX(usage.kernel_ns, 1);
    usage.streams = count_streams(model);
    for (uint32_t i = 0; i < model->thread_count; i++) {
        usage.threads += !!threads[i];
        usage.on_legacy += !!(threads[i] & LEGACY);
        usage.on_per_thread += !!(threads[i] & PER_THREAD);
    }
    return usage;
}

static const struct finding *find(const struct report *report, enum cause cause)
{
    for (guint i = 0; i < report->findings->len; i++)
        if (((const struct finding *)report->findings->pdata[i])->cause == cause)
            return report->findings->pdata[i];
    return NULL;
}

static void judge_overlap(struct report *report, const struct usage *usage,
                          const struct finding *top)
{
    bool overlapped = report->overlapped_ns >= report->gpu_busy_ns / 4;
    if (find(report, CAUSE_GPU_FULL))
        SAY(report, "These kernels each fill the GPU, so more streams gain nothing between them.");
    else if (usage->streams > 1 && overlapped)
        SAY(report, "Your %u streams did overlap, for %s of the GPU's busy time%s.", usage->streams,
            SHARE(report->overlapped_ns, report->gpu_busy_ns),
            top ? ", but there is still time to gain" : "");
    else if (usage->streams > 1 && top && usage->mean_share < 0.5 &&
             usage->kernel_ns > report->gpu_busy_ns / 2)
        SAY(report,
            "The kernels are too small to fill the GPU (they take %s of it), yet they ran in turn.",
            usage->mean_share < 0.001 ? "under 0.1%" : SHARE(usage->mean_share, 1));
    else if (usage->streams > 1 && !top)
        SAY(report,
            "Your %u streams mostly ran in turn, and no call that could simply go kept them apart.",
            usage->streams);
    else if (!top && report->gpu_busy_ns >= report->elapsed_ns * 0.9)
        SAY(report,
            "The GPU was busy %s of the time on one stream, so the host's waits cost next to nothing.",
            SHARE(report->gpu_busy_ns, report->elapsed_ns));
}

// Names the place whose calls took most of that time, apart from waiting, if there is one.
static void name_costly_calls(struct report *report, const struct model *model, int64_t idle)
{
    g_autofree int64_t *times = g_new0(int64_t, model->site_count);
    g_autofree int64_t *longest = g_new0(int64_t, model->site_count);
    g_autofree uint32_t *calls = g_new0(uint32_t, model->site_count);
    uint32_t top = 0;
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        if (!(call->marks & MARK_IN_SCOPE) || (call->marks & MARK_QUEUE_FULL))
            continue;
        uint32_t site = model_site(model, call);
        int64_t own = model_in_scope(model, call->start + model_waited(model, call), call->end);
        times[site] += own;
        top = times[site] > times[top] ? site : top;
        if (own > longest[site]) {
            longest[site] = own;
            calls[site] = i;
        }
    }
    if (!model->site_count || times[top] < MAX(idle / 3, MS))
        return;
    const struct call *call = &model->calls[calls[top]];
    const struct origin *origin = model_origin(model, call);
    SAY(report, "The costliest, apart from waiting, was %s (%s in all), at %s.",
        origin->library_call ? origin->library_call : model_call_name(model, call),
        DURATION(times[top]), describe_place(report, origin->site).description);
}

static void judge_time_in_calls(struct report *report, const struct model *model, bool warned)
{
    int64_t idle = overview_part(report, "idle-in-calls");
    bool unexplained = !warned && idle >= report->elapsed_ns / 3;
    if (unexplained || !report->verdict->len)
        SAY(report,
            "The GPU was busy %s of the time; while it was idle, the host spent %s in CUDA calls.",
            SHARE(report->gpu_busy_ns, report->elapsed_ns), DURATION(idle));
    if (unexplained)
        name_costly_calls(report, model, idle);
}

static void judge_idleness(struct report *report)
{
    int64_t idle = overview_part(report, "idle-host-code");
    const struct host_gap *gap =
        report->host_gaps->len ? (const void *)report->host_gaps->data : NULL;
    if (idle >= report->elapsed_ns / 5 && gap && gap->ns >= idle / 4 &&
        !g_str_equal(gap->after.description, gap->before.description))
        SAY(report, "The GPU waited %s for host code, %s of it between %s and %s.", DURATION(idle),
            gap->ns > idle * 0.95 ? "all" : DURATION(gap->ns), gap->after.description,
            gap->before.description);
    else if (idle >= report->elapsed_ns / 5)
        SAY(report, "The GPU waited %s (%s of the time) for host code.", DURATION(idle),
            SHARE(idle, report->elapsed_ns));
}

void overview_verdict(struct report *report, const struct model *model)
{
    const struct finding *top = report->findings->len ? report->findings->pdata[0] : NULL;
    if (top && top->severity != SEVERITY_WARNING)
        top = NULL;
    struct usage usage = find_usage(model);
    if (report->gpu_busy_ns)
        judge_overlap(report, &usage, top);
    if (top)
        SAY(report, "The main cause: %s, at %s.", top->title, top->site.description);
    if (report->gpu_busy_ns) {
        judge_idleness(report);
        judge_time_in_calls(report, model, top);
    } else if (report->host_only && model->elapsed)
        SAY(report, "The busiest thread waited in CUDA calls for %s of the time.",
            SHARE(overview_part(report, "host-waiting"), model->elapsed));
    else if (!report->host_only || model->call_count)
        SAY(report, "The program made %s traced CUDA call%s, and no GPU work was recorded%s.",
            COUNT(model->call_count), PLURAL(model->call_count),
            model->explicit_scope ? " in this time" : "");
    else
        SAY(report, "The program used CUDA, but the tracer could see none of its calls.");
    if (usage.threads > 1 && usage.on_per_thread == usage.threads && !usage.on_legacy)
        SAY(report, "All %u threads that launch kernels did so on per-thread default streams.",
            usage.threads);
    else if (usage.threads > 1 && usage.on_per_thread)
        SAY(report,
            "%u of the %u threads that launch kernels did so on per-thread default streams, and %u on the legacy one.",
            usage.on_per_thread, usage.threads, usage.on_legacy);
    if (model->uses_managed_memory)
        SAY(report,
            "Managed memory is in use: page migration is part of the kernels' times, and is not shown apart.");
}
