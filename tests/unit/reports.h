// Makes small reports by hand.
#pragma once

#include "analyzer/findings/report.h"

static inline struct report *report_lasting(int64_t ns)
{
    struct report *report = report_new();
    report->elapsed_ns = report->untraced_ns = ns;
    report->fit_to_judge = true;
    return report;
}

// A warning in app.cu's main. A saving of 0 leaves it unpriced.
static inline struct finding *add_warning(struct report *report, enum cause cause, uint32_t line,
                                          const char *source, int64_t saving)
{
    struct finding *finding = report_add_finding(report);
    finding->cause = cause;
    finding->api = report_keep(report, "cudaMemcpy");
    finding->site = (struct place){.description = report_format(report, "app.cu:%u in main", line),
                                   .file = report_keep(report, "/src/app.cu"),
                                   .function = report_keep(report, "main"),
                                   .module = report_keep(report, "/bin/app"),
                                   .source = report_keep(report, source),
                                   .line = line};
    finding->priced = saving;
    finding->saving = (struct saving){saving, saving, saving};
    return finding;
}

static inline struct plan_step *add_step(struct report *report, int id, int64_t saving)
{
    struct plan_step *step = report_add_step(report);
    g_array_append_val(step->findings, id);
    step->saving = (struct saving){saving, saving, saving};
    return step;
}
