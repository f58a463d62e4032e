// Splits the time that the GPU waited for host code among the functions that the samples were in.
#include "analyzer/findings/describe.h"
#include "analyzer/findings/overview.h"
#include "analyzer/model/host_time.h"
#include "analyzer/thresholds.h"

enum {
    MOST_FUNCTIONS = 5
};

void overview_host_functions(struct report *report, const struct model *model,
                             const GArray *samples, struct breakdown *breakdown)
{
    g_autoptr(GArray) times = host_time_by_function(model, samples);
    uint64_t periods = 0;
    for (guint i = 0; i < times->len; i++)
        periods += g_array_index(times, struct host_time, i).periods;
    // Samples that fall far short have missed a kind of time, such as running without perf events.
    double period = (double)breakdown->times[PART_HOST_CODE] / (double)MAX(periods, 1);
    if (period > SAMPLE_SHORTFALL * TRACE_SAMPLE_PERIOD_NS)
        period = TRACE_SAMPLE_PERIOD_NS;
    for (guint i = 0; i < MIN(times->len, MOST_FUNCTIONS); i++) {
        const struct host_time *time = &g_array_index(times, struct host_time, i);
        const struct host_function *function = &model->host_functions[time->function];
        const char *in_function = time->hottest->site->function;
        bool is_one_function =
            function->is_users && in_function && !(function->known && function->known->is_around);
        struct host_code code = {
            report_keep(report, is_one_function ? in_function : function->name),
            host_state_name(time->state),
            describe_place(report, time->hottest->site),
            function->is_users,
            (int64_t)(period * (double)time->periods),
            .is_spread =
                (double)time->hottest_periods < (1 - NOTABLE_SHARE) * (double)time->periods,
            .in_next_run = function->known ? function->known->in_next_run : NULL};
        if (time->periods >= LEAST_HOST_SAMPLES &&
            (double)code.ns >= LISTED_SHARE * (double)model->elapsed)
            g_array_append_val(breakdown->host_functions, code);
    }
}
