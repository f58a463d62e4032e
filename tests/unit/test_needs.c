// What the observed data says of a wait, and what is presumed where nothing was observed.
#include "analyzer/thresholds.h"
#include "tests/unit/observed.h"

static const struct finding *expect_wait(const struct report *report, enum severity severity)
{
    return expect_at(report, severity, CAUSE_BLOCKING_SYNC, BLAMED);
}

static void expect_no_warning(struct script *script)
{
    g_autoptr(Report) report = report_on(script);
    g_assert_null(report->withheld);
    g_assert_cmpuint(report->plan->len, ==, 0);
}

// The host keeps a stage on A and one on B apart. The first writes a ring of buffers.
static struct script *stages(int iterations, int ring, const char *second, uint32_t offset)
{
    struct script *script = observing(SEES_ALL);
    for (int i = 0; i < iterations; i++) {
        RUN(script, A, LAUNCH, MIX, DEVICE(10), DEVICE(i % ring));
        ADD(script, cudaDeviceSynchronize, .line = BLAMED);
        RUN(script, B, OTHER, second, DEVICE(i % ring) + offset, DEVICE(11));
        ADD(script, cudaDeviceSynchronize, .line = BLAMED);
    }
    return script;
}

static struct script *double_buffered(int iterations)
{
    return stages(iterations, 2, SCALE, 0);
}

static void test_a_wait_between_stages_becomes_an_event(void)
{
    g_autoptr(Report) report = report_on(double_buffered(ITERATIONS));
    const struct finding *finding = expect_wait(report, SEVERITY_WARNING);
    assert_states(finding, "observed", "must wait for an event recorded after app.cu:1");
    assert_has(finding->fix, "order them that way too");
    assert_saves(finding, ITERATIONS * KERNEL);
    assert_length_does_not_matter(double_buffered);
}

static void test_stages_with_one_buffer_gain_nothing(void)
{
    expect_no_warning(stages(ITERATIONS, 1, SCALE, 0));
}

static void test_parts_of_one_allocation_are_presumed_apart(void)
{
    g_autoptr(Report) report = report_on(stages(ITERATIONS, 1, SCALE, BUFFER));
    const struct finding *finding = expect_wait(report, SEVERITY_WARNING);
    g_assert_cmpstr(finding->data.basis, ==, "presumed");
    assert_has(finding->assumes, "different parts of the buffer from app.cu:30 do not overlap");
}

static void test_streams_with_nothing_in_common(void)
{
    g_autoptr(Report) report = report_on(stages(ITERATIONS, 1, SCALE, BLOCK_BYTES));
    const struct finding *finding = expect_wait(report, SEVERITY_WARNING);
    assert_states(finding, "observed", "no other stream's work depends on it");
    assert_has(finding->fix, "drop the wait");
    assert_has(finding->assumes, "pointers stored in device memory");
}

static void test_stages_of_unknown_data_are_presumed_a_chain(void)
{
    struct script *script = stages(ITERATIONS, 1, SCALE, BLOCK_BYTES);
    script->sight = 0;
    g_autoptr(Report) report = report_on(script);
    assert_has(expect_wait(report, SEVERITY_NOTE)->assumes, "uses nothing of the one before it");
    g_assert_cmpuint(report->plan->len, ==, 0);
}

static void test_a_shared_table_orders_nothing(void)
{
    struct script *script = observing(SEES_ALL);
    for (int i = 0; i < ITERATIONS; i++) {
        RUN(script, stream_for(i), LAUNCH, FILL_BOTH, DEVICE(10), DEVICE(i % STREAMS));
        wait_for(script, stream_for(i));
    }
    g_autoptr(Report) report = report_on(script);
    const struct finding *finding = expect_wait(report, SEVERITY_WARNING);
    g_assert_cmpstr(finding->data.basis, ==, "presumed");
    assert_has(finding->assumes, "all given the buffer from app.cu:40");
    assert_saves(finding, 0.75 * ITERATIONS * KERNEL);
}

// A memset on the legacy stream, between kernels of which some are given its buffer.
static void test_work_that_moves_keeps_its_partners(void)
{
    for (int partners = 1; partners <= 2; partners++) {
        struct script *script = observing(SEES_ALL);
        for (int i = 0; i < STREAMS; i++)
            script->streams[stream_for(i)].kind = TRACE_STREAM_BLOCKING;
        for (int i = 0; i < ITERATIONS; i++) {
            int turn = i % STREAMS;
            CALL(script, cudaMemsetAsync, 0, BLAMED, .object = DEVICE(turn), .bytes = 4,
                 .work = US);
            RUN(script, stream_for(turn), LAUNCH, MIX, DEVICE(turn), DEVICE(4 + turn));
            if (partners == 2)
                RUN(script, stream_for(turn + 1), OTHER, SCALE, DEVICE(turn), DEVICE(8 + turn))
                    ->work = US;
        }
        g_autoptr(Report) report = report_on(script);
        const struct finding *finding = find(report, CAUSE_DEFAULT_STREAM);
        g_assert_nonnull(finding);
        assert_states(finding, "observed",
                      partners == 1 ? "one other stream's work only" : "in order with each");
        g_assert_cmpint(strstr(finding->fix, "an event from each") != NULL, ==, partners == 2);
    }
}

// Three threads on the legacy stream each fill a buffer of their own, and are all given another.
static void test_threads_are_cautioned_about_a_buffer_that_all_may_write(void)
{
    for (int writes = 0; writes < 2; writes++) {
        struct script *script = observing(SEES_ALL);
        for (int i = 0; i < 3 * ITERATIONS; i++) {
            struct command *kernel =
                RUN(script, 0, BLAMED, writes ? FILL_BOTH : MIX, DEVICE(3), DEVICE(i % 3));
            kernel->thread = i % 3;
            kernel->gap = HOST_WORK;
        }
        g_autoptr(Report) report = report_on(script);
        const struct finding *finding = find(report, CAUSE_DEFAULT_STREAM);
        g_assert_nonnull(finding);
        g_assert_cmpint(strstr(finding->assumes, "keep that work on one stream") != NULL, ==,
                        writes);
        if (writes)
            assert_states(finding, "observed", "the buffer from app.cu:33");
    }
}

static void test_pinning_an_upload_ties_up_its_source(void)
{
    g_autoptr(Script) script = observing(SEES_BUFFERS);
    for (int i = 0; i < ITERATIONS; i++) {
        transfer(script, A, COPY, DEVICE(0), HOST(0), 64)->pageable = true;
        RUN(script, A, LAUNCH, FILL, DEVICE(0));
        wait_for(script, A);
        RUN(script, A, OTHER, FILL, DEVICE(0))->gap = HOST_WORK;
    }
    ADD(script, cudaDeviceSynchronize, .line = LAST);
    script_run(script);
    // The driver stages so small a source, and returns without waiting.
    for (uint32_t i = 0; i < script->commands->len; i++)
        if (script_at(script, i)->pageable)
            script_at(script, i)->end = script_at(script, i)->start + CALL_COST;
    g_autoptr(Report) report = analysis_into_report(analyse(script, 0));
    const struct finding *finding = find(report, CAUSE_BLOCKING_SYNC);
    g_assert_nonnull(finding);
    g_assert_null(finding->data.statement);
    assert_has(finding->assumes, "once an upload's source is pinned");
}

enum use {
    AT_ONCE,
    LATER, // after the next launch, at the end of the host's code
    NEVER,
};

static struct script *results(int iterations, enum use use, uint32_t bytes)
{
    struct script *script = observing(SEES_ALL);
    for (int i = 0; i < iterations; i++) {
        RUN(script, A, LAUNCH, FILL, DEVICE(0))->data.touches = use == LATER ? HOST(0) : 0;
        transfer(script, A, COPY, HOST(0), DEVICE(0), bytes);
        wait_for(script, A);
        touch_before(RUN(script, A, OTHER, FILL, DEVICE(0)), use == AT_ONCE ? HOST(0) : 0, US);
    }
    return script;
}

static struct script *tested_results(int iterations)
{
    return results(iterations, AT_ONCE, 4);
}

static void test_a_value_that_is_needed_at_once(void)
{
    g_autoptr(Report) report = report_on(tested_results(ITERATIONS));
    const struct finding *finding = expect_wait(report, SEVERITY_NOTE);
    assert_states(finding, "observed", "needed: app.cu:1 uses the result");
    assert_has(finding->fix, "every tenth");
    assert_saves(finding, 0.9 * ITERATIONS * HOST_WORK);
    assert_length_does_not_matter(tested_results);
}

static void test_a_use_in_a_header_is_placed_by_the_call_before_it(void)
{
    struct script *script = tested_results(ITERATIONS);
    script->sort_line = SECOND;
    g_autoptr(Report) report = report_on(script);
    g_autofree char *words =
        g_strdup_printf("needed: std::sort (called after app.cu:%d) uses the result", BLAMED);
    assert_states(expect_wait(report, SEVERITY_NOTE), "observed", words);
}

static void test_more_than_a_value_is_not_merely_tested(void)
{
    g_autoptr(Report) report = report_on(results(ITERATIONS, AT_ONCE, LARGEST_FLAG_BYTES + 1));
    assert_has(expect_wait(report, SEVERITY_NOTE)->fix, "one iteration late");
}

static struct script *later_results(int iterations)
{
    return results(iterations, LATER, 4);
}

static void test_a_result_that_is_used_later(void)
{
    g_autoptr(Report) report = report_on(later_results(ITERATIONS));
    const struct finding *finding = expect_wait(report, SEVERITY_WARNING);
    assert_states(finding, "observed", "Nothing uses the result until app.cu:1");
    assert_saves(finding, ITERATIONS * HOST_WORK);
    assert_length_does_not_matter(later_results);
}

static void test_the_middle_of_a_large_result_is_not_seen(void)
{
    g_autoptr(Report) report = report_on(results(ITERATIONS, LATER, BUFFER));
    const struct finding *finding = expect_wait(report, SEVERITY_WARNING);
    assert_states(finding, "presumed", "either end");
    assert_has(finding->assumes, "the rest of it sooner");
}

// The host's code can run beside the GPU only up to the use.
static void test_a_wait_is_priced_where_it_moves_to(void)
{
    for (uint32_t at = 0; at <= HOST_WORK; at += HOST_WORK) {
        struct script *script = observing(SEES_ALL);
        for (int i = 0; i < ITERATIONS; i++) {
            touch_before(RUN(script, A, LAUNCH, FILL, DEVICE(0)), HOST(0), at);
            transfer(script, A, COPY, HOST(0), DEVICE(0), 4);
            wait_for(script, A);
            RUN(script, A, OTHER, FILL, DEVICE(0))->work = US;
        }
        g_autoptr(Report) report = report_on(script);
        if (at)
            assert_saves(expect_wait(report, SEVERITY_WARNING), ITERATIONS * HOST_WORK);
        else
            g_assert_cmpuint(report->plan->len, ==, 0);
    }
}

static void test_a_result_that_is_never_used(void)
{
    g_autoptr(Report) report = report_on(results(ITERATIONS, NEVER, 4));
    const struct finding *finding = expect_wait(report, SEVERITY_WARNING);
    assert_states(finding, "observed", "did not use the result");
    assert_has(finding->assumes, "waits before any code that uses");
}

static void test_silence_proves_little_with_other_threads(void)
{
    struct script *script = results(ITERATIONS, NEVER, 4);
    ADD(script, cudaEventRecord, .thread = 1, .stream = B, .line = SETUP);
    expect_no_warning(script);
}

static void test_a_source_that_is_refilled(void)
{
    struct script *script = observing(SEES_ALL);
    for (int i = 0; i < ITERATIONS; i++) {
        touch_before(transfer(script, A, COPY, DEVICE(0), HOST(0), LARGE), HOST(0), US);
        RUN(script, A, LAUNCH, FILL, DEVICE(0));
        wait_for(script, A);
    }
    g_autoptr(Report) report = report_on(script);
    assert_states(expect_wait(report, SEVERITY_NOTE), "observed", "app.cu:1 rewrites the source");
}

// Each result goes to a place of its own, so no address tells that it is read.
static struct script *history(unsigned sight, uint32_t bytes)
{
    struct script *script = observing(sight);
    for (int i = 0; i < ITERATIONS; i++) {
        RUN(script, A, LAUNCH, FILL, DEVICE(0))->gap = HOST_WORK;
        transfer(script, A, COPY, HOST(0) + i * bytes, DEVICE(0), bytes);
        wait_for(script, A);
    }
    return script;
}

static void test_one_chain_presumes_the_need(void)
{
    struct script *scripts[] = {history(0, 4), history(SEES_BUFFERS, 2 * LARGEST_FLAG_BYTES)};
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        g_autoptr(Report) report = report_on(scripts[i]);
        const struct finding *finding = expect_wait(report, SEVERITY_NOTE);
        assert_has(finding->assumes, "The work is one chain");
        g_assert_cmpstr(finding->data.basis, ==, "presumed");
    }
    g_autoptr(Report) bulk = report_on(history(0, 2 * LARGEST_FLAG_BYTES));
    expect_wait(bulk, SEVERITY_WARNING);
}

static struct script *with_managed_memory(unsigned sight, bool is_given)
{
    struct script *script = observing(sight);
    ADD(script, cudaMallocManaged, .line = SETUP, .object = HOST(0), .bytes = BUFFER);
    for (int i = 0; i < ITERATIONS; i++) {
        touch_before(RUN(script, A, LAUNCH, FILL, is_given ? HOST(0) : DEVICE(0)), HOST(0), US);
        wait_for(script, A);
    }
    return script;
}

static void test_managed_memory_concerns_the_kernels_given_it(void)
{
    g_autoptr(Report) apart = report_on(with_managed_memory(SEES_ALL, false));
    expect_wait(apart, SEVERITY_WARNING);
    g_autoptr(Report) given = report_on(with_managed_memory(SEES_ALL, true));
    assert_states(expect_wait(given, SEVERITY_NOTE), "observed", "uses the buffer from app.cu:15");
    expect_no_warning(with_managed_memory(SEES_BUFFERS, true));
    expect_no_warning(with_managed_memory(0, false));
}

static void test_the_tracers_stalls_are_no_gain(void)
{
    for (int is_tracers = 0; is_tracers < 2; is_tracers++) {
        struct script *script = observing(SEES_ALL);
        for (int i = 0; i < ITERATIONS; i++) {
            struct command *kernel = RUN(script, A, LAUNCH, FILL, DEVICE(0));
            kernel->gap = 2 * HOST_WORK;
            kernel->data.stall = is_tracers ? HOST_WORK : 0;
            wait_for(script, A);
        }
        g_autoptr(Report) report = report_on(script);
        assert_saves(expect_wait(report, SEVERITY_WARNING),
                     (2 - is_tracers) * ITERATIONS * HOST_WORK);
    }
}

static void test_code_after_a_loop_follows_its_work(void)
{
    for (uint32_t code = LEAST_CODE_AFTER_LOOP - US; code <= LEAST_CODE_AFTER_LOOP; code += US) {
        struct script *script = history(0, 4);
        RUN(script, A, OTHER, FILL, DEVICE(0))->gap = code;
        g_autoptr(Analysis) analysis = analysis_of(script);
        g_assert_cmpint(analysis_program(analysis)->memory->touches->len > 0, ==,
                        code == LEAST_CODE_AFTER_LOOP);
    }
}

static void expect_caveat(unsigned sight, const char *fact, const char *words)
{
    struct script *script = tested_results(ITERATIONS);
    script->sight = sight;
    script->fact = fact;
    g_autoptr(Report) report = report_on(script);
    g_assert_cmpuint(report->caveats->len, ==, words != NULL);
    if (words)
        assert_has(report->caveats->pdata[0], words);
}

static void test_what_was_not_seen_is_said_once(void)
{
    expect_caveat(SEES_ALL, NULL, NULL);
    expect_caveat(0, NULL, "nothing of their data");
    expect_caveat(SEES_BUFFERS, TRACE_FACT_WATCH_PROBLEM "=refused", "were not seen: refused");
    expect_caveat(SEES_ALL, TRACE_FACT_WATCH_PROBLEM "=refused", "were seen only in part: refused");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/needs/a-wait-between-stages-becomes-an-event",
                    test_a_wait_between_stages_becomes_an_event);
    g_test_add_func("/needs/stages-with-one-buffer-gain-nothing",
                    test_stages_with_one_buffer_gain_nothing);
    g_test_add_func("/needs/parts-of-one-allocation-are-presumed-apart",
                    test_parts_of_one_allocation_are_presumed_apart);
    g_test_add_func("/needs/streams-with-nothing-in-common", test_streams_with_nothing_in_common);
    g_test_add_func("/needs/stages-of-unknown-data-are-presumed-a-chain",
                    test_stages_of_unknown_data_are_presumed_a_chain);
    g_test_add_func("/needs/a-shared-table-orders-nothing", test_a_shared_table_orders_nothing);
    g_test_add_func("/needs/a-value-that-is-needed-at-once", test_a_value_that_is_needed_at_once);
    g_test_add_func("/needs/more-than-a-value-is-not-merely-tested",
                    test_more_than_a_value_is_not_merely_tested);
    g_test_add_func("/needs/a-use-in-a-header-is-placed-by-the-call-before-it",
                    test_a_use_in_a_header_is_placed_by_the_call_before_it);
    g_test_add_func("/needs/a-result-that-is-used-later", test_a_result_that_is_used_later);
    g_test_add_func("/needs/the-middle-of-a-large-result-is-not-seen",
                    test_the_middle_of_a_large_result_is_not_seen);
    g_test_add_func("/needs/a-wait-is-priced-where-it-moves-to",
                    test_a_wait_is_priced_where_it_moves_to);
    g_test_add_func("/needs/a-result-that-is-never-used", test_a_result_that_is_never_used);
    g_test_add_func("/needs/silence-proves-little-with-other-threads",
                    test_silence_proves_little_with_other_threads);
    g_test_add_func("/needs/a-source-that-is-refilled", test_a_source_that_is_refilled);
    g_test_add_func("/needs/one-chain-presumes-the-need", test_one_chain_presumes_the_need);
    g_test_add_func("/needs/managed-memory-concerns-the-kernels-given-it",
                    test_managed_memory_concerns_the_kernels_given_it);
    g_test_add_func("/needs/the-tracers-stalls-are-no-gain", test_the_tracers_stalls_are_no_gain);
    g_test_add_func("/needs/code-after-a-loop-follows-its-work",
                    test_code_after_a_loop_follows_its_work);
    g_test_add_func("/needs/what-was-not-seen-is-said-once", test_what_was_not_seen_is_said_once);
    g_test_add_func("/needs/work-that-moves-keeps-its-partners",
                    test_work_that_moves_keeps_its_partners);
    g_test_add_func("/needs/threads-are-cautioned-about-a-buffer-that-all-may-write",
                    test_threads_are_cautioned_about_a_buffer_that_all_may_write);
    g_test_add_func("/needs/pinning-an-upload-ties-up-its-source",
                    test_pinning_an_upload_ties_up_its_source);
    return g_test_run();
}
