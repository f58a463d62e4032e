#include "analyzer/findings/summary.h"

#include <unistd.h>

#include "analyzer/cli/destination.h"
#include "analyzer/cli/traces.h"
#include "analyzer/cli/verbs.h"

int verb_summary(const struct request *request)
{
    AUTO_STUDY study = {0};
    struct destination destination;
    if (!study_open_single(&study, request) ||
        !destination_open(&destination, request, STDOUT_FILENO))
        return STATUS_ERROR;
    struct summary *summary = summary_new(analysis_model(study.analysis));
    if (request->json)
        output_summary_json(destination.out, summary);
    else
        output_summary_text(destination.out, summary, &destination.options);
    summary_free(summary);
    return destination_close(&destination) ? STATUS_OK : STATUS_ERROR;
}
