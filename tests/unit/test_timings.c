// What is inferred from times alone: that a call waited, that a copy was staged, that a message
// was sent, or that one thread woke another.
#include "analyzer/memory/memory.h"
#include "analyzer/replay/prepare.h"
#include "tests/unit/programs.h"

static struct model *model_of(const struct analysis *analysis)
{
    return (struct model *)analysis_model(analysis);
}

// A step as it comes out once a test has changed the model, for what a script cannot say.
static struct step step_for(const struct analysis *analysis, const struct command *command)
{
    const struct model *model = analysis_model(analysis);
    struct excerpt *excerpt = excerpt_new(model, analysis_program(analysis)->excerpt->loops, false);
    struct memory *memory = memory_new(excerpt);
    struct program *program = program_new(excerpt, memory);
    struct step step = program->steps[call_of(model, command) - program->calls];
    program_free(program);
    memory_free(memory);
    excerpt_free(excerpt);
    return step;
}

static enum wait wait_of_copy_that_ends_late_by(int64_t lateness)
{
    g_autoptr(Script) script = script_new();
    ADD(script, cudaMemcpy, .work = MS, .bytes = BUFFER, .detail = TRACE_DEVICE_TO_HOST);
    script_run(script);
    script_at(script, 0)->gpu_end = script_at(script, 0)->end + lateness;
    g_autoptr(Analysis) analysis = analyse(script, 0);
    return analysis_model(analysis)->calls[0].wait;
}

static void test_clocks_may_differ_a_little(void)
{
    g_assert_cmpint(wait_of_copy_that_ends_late_by(5 * US), ==, WAIT_OWN_END);
    g_assert_cmpint(wait_of_copy_that_ends_late_by(200 * US), ==, WAIT_NONE);
}

static void test_without_gpu_records_a_short_call_did_not_wait(void)
{
    g_autoptr(Script) script = script_new();
    launch(script, 0, 0);
    uint32_t lasting = ADD(script, cudaDeviceSynchronize),
             brief = ADD(script, cudaDeviceSynchronize);
    g_autoptr(Analysis) analysis = run_and_analyse(script);
    struct model *model = model_of(analysis);
    model->has_gpu_records = false;
    g_assert_cmpint(model_waited(model, &model->calls[lasting]), >=, KERNEL);
    g_assert_cmpint(model_waited(model, &model->calls[brief]), ==, 0);
}

static enum need need_of_a_ranks_wait(uint32_t host_work)
{
    g_autoptr(Script) script = with_streams();
    for (int i = 0; i < ROUNDS; i++) {
        launch(script, stream_for(0), host_work);
        wait_for(script, stream_for(0));
    }
    g_autoptr(Analysis) analysis = run_and_analyse(script);
    g_hash_table_insert(model_of(analysis)->facts, TRACE_FACT_RANK, "3");
    return step_for(analysis, script_at(script, 1)).need;
}

static void test_a_message_takes_time(void)
{
    g_assert_cmpint(need_of_a_ranks_wait(100 * US), ==, NEED_EXCHANGE);
    g_assert_cmpint(need_of_a_ranks_wait(2 * US), ==, NEED_NONE);
}

// Staging is the driver's work, which varies from run to run.
static void test_only_a_long_pageable_copy_is_staged(void)
{
    g_autoptr(Script) script = script_new();
    uint32_t brief = ADD(script, cudaMemcpy, .line = 1, .work = 2 * US, .bytes = 8,
                         .detail = TRACE_DEVICE_TO_HOST, .pageable = true),
             lasting = ADD(script, cudaMemcpy, .line = 2, .work = MS, .bytes = 8 * BUFFER,
                           .detail = TRACE_DEVICE_TO_HOST, .pageable = true);
    g_autoptr(Analysis) analysis = run_and_analyse(script);
    const struct program *program = analysis_program(analysis);
    g_assert_cmpfloat(action_of(program, brief, SCENARIO_BEST).work, ==,
                      action_of(program, brief, SCENARIO_WORST).work);
    g_assert_cmpfloat(action_of(program, lasting, SCENARIO_BEST).work, !=,
                      action_of(program, lasting, SCENARIO_WORST).work);
}

static void test_pinning_is_priced_by_pcie_only_where_copies_use_it(void)
{
    static const struct {
        uint32_t flags;
        double link;
        enum rate_source source;
    } cases[] = {
        {0, 4, RATE_FROM_LINK},
        {TRACE_LINK_MPS, 0, RATE_BY_DEFAULT},
        {TRACE_LINK_INTEGRATED, 0, RATE_UNKNOWN},
        {TRACE_LINK_HOST_PAGE_TABLES, 2, RATE_UNKNOWN},
    };
    g_autoptr(Script) script = script_new();
    ADD(script, cudaMemcpy, .work = 10 * MS, .bytes = 8 << 20, .detail = TRACE_DEVICE_TO_HOST,
        .pageable = true);
    g_autoptr(Analysis) analysis = run_and_analyse(script);
    const struct program *program = analysis_program(analysis);
    struct model *model = model_of(analysis);
    const struct step_view at = {.model = model, .program = program, .call = &program->calls[0]};
    struct device *device = &model->devices[model->contexts[at.call->context].device];
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        device->link_flags = cases[i].flags;
        device->link_bytes_per_ns = cases[i].link;
        enum rate_source source;
        double rate = pinned_rate(program, at.call, SCENARIO_LIKELY, &source);
        g_assert_cmpint(source, ==, cases[i].source);
        g_assert_true(source != RATE_FROM_LINK || (rate > 3 && rate < 4));
        struct action before = action_of(program, 0, SCENARIO_LIKELY), after = before;
        action_copy_pinned(&after, &at, 8 << 20);
        g_assert_true(source == RATE_UNKNOWN ? after.work == before.work
                                             : after.work < before.work);
    }
}

// Two calls from one line, of which the second takes `factor` times as long.
static const struct spike_case {
    const char *name;
    struct command call;
    uint32_t next_object, next_bytes;
    int64_t usual, factor;
    bool is_the_tracers;
} spike_cases[] = {
    {"launch", {CALL_cudaLaunchKernel, .work = US}, 0, 0, 4 * US, 10, true},
    {"slight", {CALL_cudaLaunchKernel, .work = US}, 0, 0, 4 * US, 2, false},
    {"memset", {CALL_cudaMemsetAsync, .work = US, .bytes = 4}, 0, 4, 4 * US, 10, true},
    {"copy", {CALL_cudaMemcpyAsync, .work = US, .bytes = 8}, 0, 8, 4 * US, 10, true},
    {"larger-copy", {CALL_cudaMemcpyAsync, .work = US, .bytes = 8}, 0, 800, 4 * US, 10, false},
    {"allocation", {CALL_cudaMalloc, .object = 256, .bytes = 8}, 256, 8, 4 * US, 10, true},
    {"new-block", {CALL_cudaMalloc, .object = 256, .bytes = 8}, 512, 8, 4 * US, 10, false},
    {"mapping", {CALL_cudaMalloc, .object = 256, .bytes = 8}, 256, 8, 40 * US, 4, false},
};

static void test_spike(const void *data)
{
    const struct spike_case *expected = data;
    g_autoptr(Script) script = script_new();
    ADD(script, cudaLaunchKernel, .line = OTHER, .work = US);
    struct command command = expected->call;
    command.gap = MS;
    script_add(script, command);
    command.object = expected->next_object;
    command.bytes = expected->next_bytes;
    script_add(script, command);
    ADD(script, cudaLaunchKernel, .line = OTHER, .gap = MS, .work = US);
    script_run(script);
    struct command *usual = script_at(script, 1), *slow = script_at(script, 2);
    usual->start = usual->end - expected->usual;
    slow->start = slow->end - expected->factor * expected->usual;
    g_autoptr(Analysis) analysis = analyse(script, 0);
    g_assert_cmpfloat(step_for(analysis, slow).stall, ==,
                      expected->is_the_tracers ? (expected->factor - 1) * expected->usual : 0);
}

static void test_tracing_slows_an_allocation_more_if_it_maps_a_block(void)
{
    static const struct {
        int64_t traced, untraced;
    } cases[] = {{2000, 1400}, {20 * US, 16 * US}, {150 * US, 135 * US}, {900 * US, 880 * US}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Script) script = script_new();
        ADD(script, cudaLaunchKernel, .line = OTHER, .work = US);
        ADD(script, cudaMalloc, .gap = MS, .object = 256, .bytes = 8);
        ADD(script, cudaLaunchKernel, .line = OTHER, .work = US);
        script_run(script);
        script_at(script, 1)->start = script_at(script, 1)->end - cases[i].traced;
        g_autoptr(Analysis) analysis = analyse(script, 0);
        struct action action = action_of(analysis_program(analysis), 1, SCENARIO_LIKELY);
        g_assert_cmpfloat_with_epsilon(action.cost + action.tail, (float)cases[i].untraced, 1);
    }
}

// A worker makes calls for about 5 ms, while the first thread sleeps.
static const struct wake_case {
    const char *name;
    bool worker_ends; // or else it pauses
    int lateness;     // of the sleeper's next call, after the worker's last
    bool woken;
} wake_cases[] = {
    {"at-a-pause", false, 100 * US, true},           {"long-after-a-pause", false, MS, false},
    {"while-the-worker-goes-on", false, -MS, false}, {"joined", true, MS, true},
    {"long-after-the-end", true, 10 * MS, false},
};

static void test_wake(const void *data)
{
    enum {
        CALLS = 200,
        CALL_PERIOD = 24 * US
    };
    const struct wake_case *expected = data;
    g_autoptr(Script) script = with_streams();
    launch(script, stream_for(0), 0);
    launch(script, stream_for(0), CALLS * CALL_PERIOD + expected->lateness);
    uint32_t last = 0;
    for (int i = 0; i < CALLS; i++)
        last = ADD(script, cudaLaunchKernel, .thread = 1, .stream = stream_for(1), .line = OTHER,
                   .gap = 20 * US, .work = US);
    g_autoptr(Analysis) analysis = run_and_analyse(script);
    struct model *model = model_of(analysis);
    const struct call *before = call_of(model, script_at(script, 0)),
                      *after = call_of(model, script_at(script, 1)),
                      *workers = call_of(model, script_at(script, last));
    model->sleep_count = 1;
    model->sleeps = g_renew(struct interval, model->sleeps, 1);
    *model->sleeps = (struct interval){before->end, after->start, before->thread};
    model->threads[workers->thread].end = expected->worker_ends ? workers->end + US : 0;
    g_assert_cmpint(!!(step_for(analysis, script_at(script, 1)).flags & STEP_WOKEN), ==,
                    expected->woken);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define CASE(name) g_test_add_func("/timings/" #name, test_##name)
    CASE(clocks_may_differ_a_little);
    CASE(without_gpu_records_a_short_call_did_not_wait);
    CASE(a_message_takes_time);
    CASE(only_a_long_pageable_copy_is_staged);
    CASE(pinning_is_priced_by_pcie_only_where_copies_use_it);
    CASE(tracing_slows_an_allocation_more_if_it_maps_a_block);
    for (size_t i = 0; i < G_N_ELEMENTS(spike_cases); i++) {
        g_autofree char *path = g_strconcat("/timings/spike/", spike_cases[i].name, NULL);
        g_test_add_data_func(path, &spike_cases[i], test_spike);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(wake_cases); i++) {
        g_autofree char *path = g_strconcat("/timings/wake/", wake_cases[i].name, NULL);
        g_test_add_data_func(path, &wake_cases[i], test_wake);
    }
    return g_test_run();
}
