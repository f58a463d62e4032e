// Pairs of programs that differ in one figure, which decides whether there is a finding.
#include "tests/unit/programs.h"

static void tiny_launches(struct script *script, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        ADD(script, cudaLaunchKernel, .stream = stream_for(0), .line = BLAMED, .work = US);
}

static void launches_of(struct script *script, uint32_t work)
{
    for (int i = 0; i < 200; i++)
        ADD(script, cudaLaunchKernel, .stream = stream_for(0), .line = BLAMED, .work = work);
}

static void pieces_in_each_step(struct script *script, uint32_t pieces)
{
    for (int step = 0; step < 40; step++) {
        for (uint32_t i = 0; i < pieces; i++)
            ADD(script, cudaMemcpy, .line = BLAMED, .work = 2 * US, .bytes = 8,
                .detail = TRACE_HOST_TO_DEVICE, .object = BUFFER + 8 * i);
        ADD(script, cudaLaunchKernel, .line = LAUNCH, .work = 10 * US);
    }
}

// The host reads each result, so only the copy's speed can be changed.
static void pageable_downloads(struct script *script, uint32_t bytes)
{
    for (int i = 0; i < 40; i++) {
        ADD(script, cudaLaunchKernel, .line = LAUNCH, .work = 10 * US);
        ADD(script, cudaMemcpy, .line = BLAMED, .work = 5 * US + bytes / 10, .bytes = bytes,
            .detail = TRACE_DEVICE_TO_HOST, .object = BUFFER, .pageable = true);
    }
}

static void reallocations(struct script *script, uint32_t count)
{
    enum {
        STEPS = 24
    };
    ADD(script, cudaMalloc, .line = BLAMED, .object = BUFFER, .bytes = BUFFER);
    for (uint32_t i = 0; i < STEPS; i++) {
        ADD(script, cudaLaunchKernel, .line = LAUNCH, .gap = 5 * US, .work = US);
        if (i % (STEPS / count) == STEPS / count / 2) {
            ADD(script, cudaFree, .line = OTHER, .gap = 5 * US, .object = BUFFER);
            ADD(script, cudaMalloc, .line = BLAMED, .object = BUFFER, .bytes = BUFFER);
        }
    }
}

// The kernels start late for no reason, so no replay can say what the waits cost.
static void unpriced_waits(struct script *script, uint32_t jobs, uint32_t jobs_in_turn)
{
    for (uint32_t i = 0; i < jobs; i++) {
        uint8_t stream = stream_for(i / jobs_in_turn);
        ADD(script, cudaLaunchKernel, .stream = stream, .line = LAUNCH, .work = KERNEL,
            .delay = KERNEL);
        wait_for(script, stream);
    }
}

static void unpriced_jobs(struct script *script, uint32_t jobs)
{
    unpriced_waits(script, jobs, 1);
}

static void unpriced_stream_change_every(struct script *script, uint32_t jobs)
{
    unpriced_waits(script, 100, jobs);
}

static void spinning_in_each_step(struct script *script, uint32_t work)
{
    for (int i = 0; i < 20; i++) {
        ADD(script, cudaLaunchKernel, .stream = stream_for(0), .line = LAUNCH, .gap = MS,
            .work = work);
        wait_for(script, stream_for(0));
    }
}

static void spinning_once(struct script *script, uint32_t work)
{
    ADD(script, cudaLaunchKernel, .stream = stream_for(0), .line = LAUNCH, .work = work);
    wait_for(script, stream_for(0));
}

static void single_blocks_of(struct script *script, uint32_t work)
{
    for (int i = 0; i < ROUNDS; i++)
        ADD(script, cudaLaunchKernel, .stream = stream_for(0), .line = BLAMED, .work = work);
}

static void single_blocks_between_full_grids_of(struct script *script, uint32_t work)
{
    for (int i = 0; i < ROUNDS; i++) {
        ADD(script, cudaLaunchKernel, .stream = stream_for(0), .line = BLAMED, .work = KERNEL);
        ADD(script, cudaLaunchKernel, .stream = stream_for(0), .line = LAUNCH, .work = work,
            .blocks = GPU_BLOCKS);
    }
}

static void upload_before_host_work_of(struct script *script, uint32_t host_work)
{
    ADD(script, cudaMalloc, .line = COPY, .object = BUFFER, .bytes = 500 * BUFFER);
    ADD(script, cudaMemcpy, .line = BLAMED, .work = 50 * MS, .bytes = 500 * BUFFER,
        .detail = TRACE_HOST_TO_DEVICE, .object = BUFFER, .pageable = true);
    ADD(script, cudaMemsetAsync, .line = OTHER, .gap = host_work, .work = US, .bytes = 8);
    for (int i = 0; i < 100; i++)
        launch(script, stream_for(0), 0);
}

static const struct margin {
    const char *name;
    void (*write)(struct script *script, uint32_t figure);
    uint32_t with, without; // the finding
    enum cause cause;
    enum severity severity; // a warning unless given
} margins[] = {
    {"few-launches", tiny_launches, 200, 30, CAUSE_LAUNCH_BOUND},
    {"launches-that-keep-up", launches_of, US, 7 * US, CAUSE_LAUNCH_BOUND},
    {"short-runs-of-copies", pieces_in_each_step, 30, 3, CAUSE_SMALL_COPIES},
    {"short-pageable-copies", pageable_downloads, BUFFER, BUFFER / 32, CAUSE_PAGEABLE_COPY},
    {"a-resize", reallocations, 4, 1, CAUSE_ALLOCATION_CHURN},
    {"few-stream-changes", unpriced_jobs, 8, 3, CAUSE_BLOCKING_SYNC},
    {"rare-stream-changes", unpriced_stream_change_every, 4, 20, CAUSE_BLOCKING_SYNC},
    {"little-spinning", spinning_in_each_step, MS, 100 * US, CAUSE_SPIN_WAIT, SEVERITY_NOTE},
    {"brief-spinning", spinning_once, 100 * MS, 10 * MS, CAUSE_SPIN_WAIT, SEVERITY_NOTE},
    {"brief-small-grids", single_blocks_of, MS, 10 * US, CAUSE_SMALL_GRID, SEVERITY_NOTE},
    {"minor-small-grids", single_blocks_between_full_grids_of, MS, 9 * MS, CAUSE_SMALL_GRID,
     SEVERITY_NOTE},
    {"minor-one-off", upload_before_host_work_of, 100 * MS, 1000 * MS, CAUSE_PAGEABLE_COPY,
     SEVERITY_NOTE},
};

static bool has_finding(const struct margin *margin, uint32_t figure)
{
    g_autoptr(Script) script = with_streams();
    margin->write(script, figure);
    ADD(script, cudaDeviceSynchronize, .line = LAST);
    g_autoptr(Analysis) analysis = run_and_analyse(script);
    const struct finding *finding = find(analysis_report(analysis), margin->cause);
    return finding && finding->site.line == BLAMED && finding->severity == margin->severity;
}

static void test_margin(const void *data)
{
    const struct margin *margin = data;
    g_assert_true(has_finding(margin, margin->with));
    g_assert_false(has_finding(margin, margin->without));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(margins); i++) {
        g_autofree char *path = g_strconcat("/margins/", margins[i].name, NULL);
        g_test_add_data_func(path, &margins[i], test_margin);
    }
    return g_test_run();
}
