#include <unistd.h>

#include "analyzer/cli/terminal.h"
#include "analyzer/cli/traces.h"
#include "analyzer/cli/verbs.h"
#include "analyzer/model/units.h"

static unsigned count_warnings(const struct report *report)
{
    unsigned count = 0;
    for (guint i = 0; i < report->findings->len; i++)
        count += ((struct finding *)report->findings->pdata[i])->severity == SEVERITY_WARNING;
    return count;
}

static double percent_lost(const struct report *report)
{
    if (!report->plan->len || report->untraced_ns <= 0)
        return 0;
    const struct plan_step *all =
        &g_array_index(report->plan, struct plan_step, report->plan->len - 1);
    return 100.0 * (double)all->saving.likely / (double)report->untraced_ns;
}

// The worst process counts, so that a long clean trace cannot hide a short faulty one.
static int judge_loss(const struct study *study, double limit, char **reason)
{
    double worst = 0;
    bool priced = true;
    for (guint i = 0; i < study->processes->len; i++) {
        const struct report *report = study->processes->pdata[i];
        worst = MAX(worst, percent_lost(report));
        priced &= report->plan->len || !count_warnings(report);
    }
    if (worst <= limit && !priced) {
        *reason = g_strdup("there are warnings, but no prediction of what they cost");
        return STATUS_ERROR;
    }
    *reason =
        g_strdup_printf("fixes would save %.1f%% of the time, and the limit is %g%%", worst, limit);
    return worst > limit ? STATUS_FAULTS_FOUND : STATUS_OK;
}

static int judge_warnings(const struct report *report, char **reason)
{
    unsigned warnings = count_warnings(report);
    *reason = g_strdup_printf("%u warning%s", warnings, PLURAL(warnings));
    return warnings ? STATUS_FAULTS_FOUND : STATUS_OK;
}

int verb_check(const struct request *request)
{
    static const char *const outcomes[] = {
        [STATUS_OK] = "passed", [STATUS_FAULTS_FOUND] = "failed", [STATUS_ERROR] = "cannot judge"};
    AUTO_STUDY study = {0};
    if (!study_open(&study, request, request->operands, request->operand_count) ||
        !study_write(&study, request, STDOUT_FILENO))
        return STATUS_ERROR;
    tell_unused_suppressions(request);

    g_autofree char *measure = NULL;
    int status = request->given & TAKES(MAX_LOSS) ? judge_loss(&study, request->max_loss, &measure)
                                                  : judge_warnings(study.report, &measure);
    // A fault that was seen is a fault, however much else is missing.
    const char *doubt = NULL;
    if (!study.complete)
        doubt = "not every trace could be analysed";
    else if (status == STATUS_OK && !study.report->fit_to_judge)
        doubt = "too much is missing from the trace; the report says what";
    if (doubt)
        status = STATUS_ERROR;
    tell("check %s: %s", outcomes[status], doubt ? doubt : measure);
    return status;
}
