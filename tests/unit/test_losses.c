// A trace that lacks something says so, and is never taken for that of a healthy program.
#include <string.h>

#include "tests/unit/programs.h"

enum {
    ILLEGAL_ADDRESS = 700,
    OUT_OF_MEMORY = 2
};

// A launch and a wait in each round. It has been run, so a test may change what is recorded.
static struct script *rounds(void)
{
    struct script *script = with_streams();
    for (int i = 0; i < 10 * ROUNDS; i++) {
        launch(script, stream_for(0), 0);
        wait_for(script, stream_for(0));
    }
    script_run(script);
    return script;
}

static void lose_times(struct command *command)
{
    command->gpu_start = command->gpu_end = 0;
}

static struct report *report_on(struct script *script)
{
    struct report *report = analysis_into_report(analyse(script, 0));
    script_free(script);
    return report;
}

// Takes the report. `caveat` may be NULL.
static void expect(struct report *report, const char *status, const char *caveat)
{
    if (!g_str_has_prefix(report->status, status))
        g_error("the status is \"%s\"", report->status);
    g_assert_cmpint(report->fit_to_judge, ==, !strcmp(status, "complete"));
    g_ptr_array_add(report->caveats, NULL);
    g_autofree char *caveats = g_strjoinv(" ", (char **)report->caveats->pdata);
    if (caveat && !strstr(caveats, caveat))
        g_error("\"%s\" lacks \"%s\"", caveats, caveat);
    report_free(report);
}

static void test_a_record_with_no_times_is_a_loss(void)
{
    expect(report_on(rounds()), "complete", NULL);
    struct script *script = rounds();
    lose_times(script_at(script, 20));
    expect(report_on(script), "incomplete", "1 call was outstanding");

    script = with_streams();
    download(script, stream_for(0), 0);
    launch(script, stream_for(0), 0);
    script_run(script);
    lose_times(script_at(script, 0));
    expect(report_on(script), "incomplete", "the first is cudaMemcpyAsync");
}

static void test_an_event_shows_that_work_ended(void)
{
    struct script *script = with_streams();
    launch(script, stream_for(1), 0);
    launch(script, stream_for(0), 0);
    ADD(script, cudaEventRecord, .stream = stream_for(0), .line = OTHER);
    ADD(script, cudaEventSynchronize, .line = BLAMED);
    script_run(script);
    lose_times(script_at(script, 1));
    expect(report_on(script), "incomplete", NULL);
}

static void test_work_in_flight_at_exit_is_no_loss(void)
{
    struct script *script = rounds();
    g_array_set_size(script->commands, script->commands->len - 1);
    lose_times(script_at(script, script->commands->len - 1));
    expect(report_on(script), "complete", "1 call was outstanding");
}

static void test_time_with_no_records_is_unknown_and_not_idle(void)
{
    struct script *script = rounds();
    for (uint32_t i = script->commands->len / 2; i < script->commands->len; i += 2)
        script_at(script, i)->captured = true;
    struct report *report = report_on(script);
    const int64_t *times = report->whole.times;
    g_assert_cmpfloat_with_epsilon((double)times[PART_UNKNOWN] / (double)report->elapsed_ns, 0.5,
                                   0.02);
    g_assert_cmpint(times[PART_HOST_CODE] + times[PART_IN_CALLS], <, report->elapsed_ns / 50);
    g_assert_nonnull(strstr(report->verdict->pdata[0], "is unknown"));
    expect(report, "incomplete", "60 calls were outstanding");
}

static struct report *report_on_unrecorded_copy(uint8_t second_gpu, const char *fact,
                                                struct command copy)
{
    struct script *script = with_streams();
    script->devices[1] = second_gpu;
    script->fact = fact;
    copy.call = CALL_cudaMemcpyAsync;
    copy.line = COPY;
    uint32_t index = script_add(script, copy);
    launch(script, 0, 0);
    launch(script, 1, 0);
    wait_for(script, 0);
    script_run(script);
    script_at(script, index)->captured = true;
    return report_on(script);
}

static void test_peer_copies_that_gave_way_to_graphs_are_a_loss(void)
{
    const char *fact = TRACE_FACT_NO_PEER_COPIES "=1";
    const struct command peer = {.bytes = BUFFER, .detail = TRACE_PEER_TO_PEER},
                         on_devices = {.bytes = BUFFER, .detail = TRACE_DEVICE_TO_DEVICE},
                         on_host = {.bytes = BUFFER, .detail = TRACE_HOST_TO_HOST},
                         empty = {.detail = TRACE_PEER_TO_PEER};
    expect(report_on_unrecorded_copy(1, fact, peer), "incomplete", "Copies between GPUs");
    expect(report_on_unrecorded_copy(1, fact, on_devices), "incomplete", "Copies between GPUs");
    expect(report_on_unrecorded_copy(1, fact, on_host), "complete", NULL);
    expect(report_on_unrecorded_copy(1, fact, empty), "complete", NULL);
    expect(report_on_unrecorded_copy(0, fact, on_devices), "complete", NULL);
    expect(report_on_unrecorded_copy(1, NULL, on_devices), "complete", NULL);
}

static void test_a_fault_is_named_with_its_outstanding_launches(void)
{
    struct script *script = rounds();
    struct command *wait = script_at(script, script->commands->len - 1);
    wait->result = ILLEGAL_ADDRESS;
    wait[-1].line = OTHER;
    script->lines = LAST;
    lose_times(wait - 1);
    lose_times(wait - 3);
    expect(
        report_on(script), "incomplete: the GPU faulted",
        "(cudaErrorIllegalAddress, error 700), as cudaStreamSynchronize first reported at app.cu:12 in main. 1 launch was outstanding, latest first: app.cu:13 in main.");
}

static void test_a_refusal_is_named_and_is_no_loss(void)
{
    struct script *script = rounds();
    struct command *last = script_at(script, script->commands->len - 1);
    last->call = CALL_cuMemAlloc;
    last->result = OUT_OF_MEMORY;
    expect(report_on(script), "complete", "cuMemAlloc (CUDA_ERROR_OUT_OF_MEMORY, error 2)");
}

static void test_work_that_precedes_its_call_is_damage(void)
{
    struct script *script = with_streams();
    launch(script, stream_for(0), 0);
    launch(script, stream_for(0), 500 * MS);
    script_run(script);
    script_at(script, 1)->gpu_start = script_at(script, 0)->gpu_end;
    expect(report_on(script), "damaged", NULL);
}

static void test_ordering_of_a_whole_context_is_owned_up_to(void)
{
    struct script *script = rounds();
    struct command *wait = script_at(script, 1);
    wait->call = CALL_cuCtxRecordEvent;
    expect(report_on(script), "complete", "the first is cuCtxRecordEvent");
}

static void test_the_cost_of_tracing_small_nodes_is_unknown(void)
{
    for (uint32_t node_time = 2 * US; node_time < MS; node_time *= 50) {
        struct script *script = with_streams();
        for (int i = 0; i < ROUNDS; i++)
            ADD(script, cudaGraphLaunch, .stream = stream_for(0), .nodes = 200, .line = LAUNCH,
                .work = 200 * node_time);
        script_run(script);
        struct report *report = report_on(script);
        g_assert_cmpint(g_str_has_suffix(report->status, "unknown"), ==, node_time == 2 * US);
        report_free(report);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define CASE(name) g_test_add_func("/losses/" #name, test_##name)
    CASE(a_record_with_no_times_is_a_loss);
    CASE(an_event_shows_that_work_ended);
    CASE(work_in_flight_at_exit_is_no_loss);
    CASE(time_with_no_records_is_unknown_and_not_idle);
    CASE(peer_copies_that_gave_way_to_graphs_are_a_loss);
    CASE(a_fault_is_named_with_its_outstanding_launches);
    CASE(a_refusal_is_named_and_is_no_loss);
    CASE(work_that_precedes_its_call_is_damage);
    CASE(ordering_of_a_whole_context_is_owned_up_to);
    CASE(the_cost_of_tracing_small_nodes_is_unknown);
    return g_test_run();
}
