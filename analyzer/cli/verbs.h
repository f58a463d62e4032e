// The verbs of cctrace. Each has a file of its name, and a row in verbs.c.
#pragma once

#include "analyzer/cli/request.h"

enum status {
    STATUS_OK,
    STATUS_FAULTS_FOUND,
    STATUS_ERROR
};

// Ends with a row that has no name.
extern const struct verb verbs[];

int verb_check(const struct request *request);
int verb_diff(const struct request *request);
int verb_doctor(const struct request *request);
int verb_explain(const struct request *request);
int verb_finish(const struct request *request);
int verb_report(const struct request *request);
int verb_run(const struct request *request);
int verb_seal(const struct request *request);
int verb_start(const struct request *request);
int verb_stop(const struct request *request);
int verb_summary(const struct request *request);
int verb_why(const struct request *request);
