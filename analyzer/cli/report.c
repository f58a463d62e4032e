#include <unistd.h>

#include "analyzer/cli/traces.h"
#include "analyzer/cli/verbs.h"

int verb_report(const struct request *request)
{
    AUTO_STUDY study = {0};
    if (!study_open(&study, request, request->operands, request->operand_count) ||
        !study_write(&study, request, STDOUT_FILENO))
        return STATUS_ERROR;
    tell_unused_suppressions(request);
    return study.complete ? STATUS_OK : STATUS_ERROR;
}
