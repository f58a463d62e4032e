// The traces that a command line names, and the one report on them. Whatever fails is complained
// of.
#pragma once

#include "analyzer/cli/request.h"

// Their paths: a folder stands for the traces in it, and no file comes twice. The caller frees the
// array. *complete is cleared if a folder could not be read, or had none.
GPtrArray *traces_find(char *const *operands, int count, bool *complete);
void traces_seal(const GPtrArray *paths, const struct request *request, bool *complete);

struct study {
    const struct report *report; // NULL if no trace could be read
    struct analysis *analysis;   // NULL unless there is just one trace
    GPtrArray *processes;        // of struct report: one for each trace that could be read
    struct report *merged;
    bool complete; // every trace could be read
};

// Holds one trace in memory at a time. False if there is no report; clear the study even so.
bool study_open(struct study *study, const struct request *request, char *const *operands,
                int count);
// Writes the report in the request's format, to its output or else to the descriptor.
bool study_write(const struct study *study, const struct request *request, int fd);
// The one trace that the request's first operand names.
bool study_open_single(struct study *study, const struct request *request);
// Frees the analysis, to make room for another.
void study_keep_only_reports(struct study *study);
void study_clear(struct study *study);
#define AUTO_STUDY __attribute__((cleanup(study_clear))) struct study

// The report of `cctrace run`, on standard error unless the request names a file.
void traces_report(const GPtrArray *paths, const struct request *request);
void tell_unused_suppressions(const struct request *request);
