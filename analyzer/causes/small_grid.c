#include "analyzer/base/heap.h"
#include "analyzer/causes/support/evidence.h"
#include "analyzer/thresholds.h"

// The share of the GPU's arithmetic that a kernel can reach at all. One large block for each
// multiprocessor reaches all of it, as tuned libraries show.
static double reach_of(const struct model *model, const struct operation *kernel)
{
    struct occupancy occupancy = occupancy_of(model, kernel);
    if (!occupancy.capacity)
        return 1;
    double blocks = (double)kernel->size / occupancy.multiprocessors; // for each
    double spread =
        kernel->size >= occupancy.capacity
            ? 1
            : MIN(blocks, 1) * MIN(MAX(blocks, 1) * occupancy.warps_per_block / SCHEDULERS, 1);
    return spread * MIN((double)model->shapes[kernel->shape].threads / WARP, 1);
}

static const struct operation *kernel_of(const struct model *model, const struct call *call)
{
    return &model->operations[call->first_operation];
}

static bool is_small(const struct step_view *at)
{
    return at->call->operation_count && kernel_of(at->model, at->call)->shape != NONE &&
           at->call->gpu_end - at->call->gpu_start >= LEAST_SMALL_GRID_TIME &&
           reach_of(at->model, kernel_of(at->model, at->call)) <= SMALL_GRID_REACH;
}

// Whether, for most of the time that these kernels run, no other does.
static bool runs_alone(const struct program *program, const struct proposal *proposal,
                       const struct scheduled *schedule)
{
    const struct model *model = program->model;
    g_autofree bool *is_own = g_new0(bool, model->call_count);
    for (guint i = 0; i < proposal->tally.calls->len; i++) {
        uint32_t call = g_array_index(proposal->tally.calls, uint32_t, i);
        if (excerpt_competes(program->excerpt, call))
            return false;
        is_own[call] = loops_hold(program->excerpt->loops, &model->calls[call]);
    }
    g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct keyed));
    for (uint32_t i = 0; i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        struct scheduled when =
            schedule ? schedule[i]
                     : (struct scheduled){.gpu_start = call->gpu_start, call->gpu_end};
        if (!call->operation_count || call_role(call) == ROLE_COPY ||
            call_role(call) == ROLE_MEMSET || when.gpu_end <= when.gpu_start)
            continue;
        g_array_append_val(edges, ((struct keyed){when.gpu_start, i, true}));
        g_array_append_val(edges, ((struct keyed){when.gpu_end, i, false}));
    }
    struct keyed *edge = (void *)edges->data;
    keyed_sort(edge, edges->len);
    int running = 0, own = 0;
    double alone = 0, total = 0;
    for (guint i = 0; i + 1 < edges->len; i++) {
        running += edge[i].tag ? 1 : -1;
        own += !is_own[edge[i].index] ? 0 : edge[i].tag ? 1 : -1;
        double time = (double)(edge[i + 1].key - edge[i].key) *
                      excerpt_count(program->excerpt, &model->calls[edge[i].index]);
        total += own * time;
        alone += running == 1 ? own * time : 0;
    }
    return total - alone <= NOTABLE_SHARE * total;
}

static void find_small_grid(struct scan *scan)
{
    static const struct spread_fault fault = {
        CAUSE_SMALL_GRID, {ROLE_BIT(ROLE_LAUNCH), is_small}, .weigh = steady_time_on_gpu};
    struct proposal *proposal = propose_spread(scan, &fault);
    if (!proposal)
        return;
    if (!scan_takes(scan, proposal->weight, SMALL_GRID_SHARE)) {
        g_ptr_array_remove(scan->proposals, proposal);
        return;
    }
    const struct model *model = scan->model;
    const struct call *call = proposal_call(scan, proposal);
    const struct operation *kernel = kernel_of(model, call);
    const struct shape *shape = &model->shapes[kernel->shape];
    struct occupancy occupancy = occupancy_of(model, kernel);
    int64_t time = MIN(proposal->weight, scan->steady->elapsed);
    proposal->certainty = CERTAINTY_INFORMATION;
    proposal->holds_after_fixes = runs_alone;
    proposal->at_stake_ns = (int64_t)((double)time * (1 - reach_of(model, kernel)));
    set_text(&proposal->title, "%s leaves most of the GPU empty", shape->name);
    proposal_say(
        proposal,
        "It launches %s block%s of %u thread%s, on a GPU with %u multiprocessors that holds %s such blocks at once.",
        COUNT(kernel->size), PLURAL(kernel->size), shape->threads, PLURAL(shape->threads),
        occupancy.multiprocessors, COUNT(occupancy.capacity));
    if (shape->threads < WARP)
        proposal_say(proposal, "A warp has %d threads, so %s of each one's lanes do nothing.", WARP,
                     SHARE(WARP - shape->threads, WARP));
    proposal_say(proposal, "Kernels this small ran for %s, with nothing beside them.",
                 DURATION(time));
    if (model_origin(model, call)->library)
        proposal_fix(
            proposal,
            "%s chooses the grid from the number of items, or for a reduction along an axis, of results. Make these more, with less work in each, as by reducing in two steps; or give each call a larger batch.",
            model_origin(model, call)->library);
    else if (shape->threads < WARP)
        proposal_fix(
            proposal,
            "use blocks of 128 or 256 threads, and check that the kernel's indexing and shared memory allow for that.");
    set_text(
        &proposal->assumes,
        "the work divides among more threads, which a trace cannot tell; so there is no figure.");
}

const struct cause_type small_grid_cause = {
    .name = "small-grid",
    .summary = "A kernel that took much of the time had too few blocks or threads to fill the GPU.",
    .example = "// 1,024 threads share a billion samples\n"
               "sample<<<16, 64>>>(count, sums);",
    .fix =
        "spread the work over more blocks, at least a few for each multiprocessor. The kernel must take its share of the work from gridDim, and anything kept for each thread must grow with it; sums and random numbers may then come out differently.",
    .find_in_run = find_small_grid,
    .spans_zones = true,
};
