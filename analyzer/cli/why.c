#include "analyzer/findings/why.h"

#include <unistd.h>

#include "analyzer/cli/destination.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/cli/traces.h"
#include "analyzer/cli/verbs.h"

static bool write_why(const struct why *why, const struct request *request)
{
    struct destination destination;
    if (!destination_open(&destination, request, STDOUT_FILENO))
        return false;
    if (request->json)
        output_why_json(destination.out, why);
    else
        output_why_text(destination.out, why, &destination.options);
    return destination_close(&destination);
}

int verb_why(const struct request *request)
{
    AUTO_STUDY study = {0};
    if (!study_open_single(&study, request))
        return STATUS_ERROR;
    g_autoptr(GError) error = NULL;
    struct why *why =
        why_new(analysis_model(study.analysis), request->operands[1], request->number, &error);
    if (!why) {
        complain_of(error);
        return STATUS_ERROR;
    }
    bool written = write_why(why, request);
    why_free(why);
    return written ? STATUS_OK : STATUS_ERROR;
}
