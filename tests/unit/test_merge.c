#include "analyzer/findings/merge.h"
#include "tests/unit/reports.h"

static GPtrArray *job;

static struct report *add_rank(int64_t ns)
{
    struct report *report = report_lasting(ns);
    report->rank = report_format(report, "%u", job->len);
    g_ptr_array_add(job, report);
    return report;
}

static struct report *add_faulty_rank(int64_t ns, int64_t saving)
{
    struct report *report = add_rank(ns);
    add_warning(report, CAUSE_BLOCKING_COPY, 10, "copy();", saving);
    add_step(report, 1, saving);
    return report;
}

// The ranks' reports are freed first, so that a sanitizer sees any pointer kept into them.
static struct report *merge_job(void)
{
    struct report *merged = merge_reports(job);
    g_ptr_array_set_size(job, 0);
    return merged;
}

static int64_t step_saving(const struct report *report, guint step)
{
    g_assert_cmpuint(step, <, report->plan->len);
    return g_array_index(report->plan, struct plan_step, step).saving.likely;
}

static void test_one_site_is_one_finding_with_its_spread(void)
{
    add_faulty_rank(100, 50);
    add_faulty_rank(120, 70);
    add_faulty_rank(90, 40);
    add_rank(30);
    struct report *merged = merge_job();
    g_assert_cmpuint(merged->findings->len, ==, 1);
    const struct finding *finding = merged->findings->pdata[0];
    g_assert_cmpuint(merged->processes, ==, 4);
    g_assert_cmpuint(finding->processes, ==, 3);
    g_assert_cmpint(finding->least_saving_ns, ==, 40);
    g_assert_cmpint(finding->most_saving_ns, ==, 70);
    g_assert_cmpstr(finding->most_affected, ==, "rank 1");
    g_assert_cmpstr(finding->site.source, ==, "copy();");
    g_assert_cmpint(merged->elapsed_ns, ==, 120);
    g_assert_cmpint(step_saving(merged, 0), ==, 70);
    g_assert_cmpuint(merged->caveats->len, ==, 0);
    report_free(merged);
}

static void test_a_job_gains_only_until_another_rank_is_last(void)
{
    add_faulty_rank(100, 80);
    add_rank(90);
    struct report *merged = merge_job();
    g_assert_cmpint(step_saving(merged, 0), ==, 10);
    report_free(merged);
}

static void test_a_fault_of_a_quicker_rank_gains_nothing_alone(void)
{
    add_rank(100);
    add_faulty_rank(90, 50);
    struct report *merged = merge_job();
    g_assert_cmpuint(merged->findings->len, ==, 1);
    g_assert_cmpuint(merged->plan->len, ==, 0);
    report_free(merged);
}

static void test_ids_follow_the_merged_order(void)
{
    add_faulty_rank(100, 60);
    struct report *other = add_rank(90);
    add_warning(other, CAUSE_BLOCKING_SYNC, 20, "wait();", 30);
    g_array_append_val(add_warning(other, CAUSE_BLOCKING_SYNC, 30, "wait();", 15)->after, (int){1});
    add_step(other, 1, 30);
    add_step(other, 2, 45);
    struct report *merged = merge_job();
    const struct finding *last = merged->findings->pdata[2];
    g_assert_cmpuint(last->site.line, ==, 30);
    g_assert_cmpint(g_array_index(last->after, int, 0), ==, 2);
    g_assert_cmpint(step_saving(merged, 0), ==, 10);
    g_assert_cmpint(step_saving(merged, 1), ==, 55);
    report_free(merged);
}

static void test_findings_of_one_rank_stay_apart(void)
{
    for (int rank = 0; rank < 2; rank++)
        add_warning(add_faulty_rank(100, 50), CAUSE_BLOCKING_COPY, 10, "copy();", 20);
    struct report *merged = merge_job();
    g_assert_cmpuint(merged->findings->len, ==, 2);
    g_assert_cmpuint(((struct finding *)merged->findings->pdata[1])->processes, ==, 2);
    report_free(merged);
}

static void test_caveats_say_whom_they_concern(void)
{
    for (int rank = 0; rank < 3; rank++) {
        struct report *report = add_rank(100);
        g_ptr_array_add(report->caveats, "No stacks.");
        if (rank)
            g_ptr_array_add(report->caveats, "Cut short.");
        report->fit_to_judge = rank != 1;
    }
    struct report *merged = merge_job();
    g_assert_cmpuint(merged->caveats->len, ==, 2);
    g_assert_cmpstr(merged->caveats->pdata[0], ==, "No stacks.");
    g_assert_cmpstr(merged->caveats->pdata[1], ==, "In rank 1 and 1 more: Cut short.");
    g_assert_false(merged->fit_to_judge);
    report_free(merged);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    job = g_ptr_array_new_with_free_func((GDestroyNotify)report_free);
    g_test_add_func("/merge/spread", test_one_site_is_one_finding_with_its_spread);
    g_test_add_func("/merge/last-rank", test_a_job_gains_only_until_another_rank_is_last);
    g_test_add_func("/merge/quicker-rank", test_a_fault_of_a_quicker_rank_gains_nothing_alone);
    g_test_add_func("/merge/ids", test_ids_follow_the_merged_order);
    g_test_add_func("/merge/alike", test_findings_of_one_rank_stay_apart);
    g_test_add_func("/merge/caveats", test_caveats_say_whom_they_concern);
    return g_test_run();
}
