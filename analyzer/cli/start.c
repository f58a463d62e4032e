#include "analyzer/cli/remote.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/cli/verbs.h"

int verb_start(const struct request *request)
{
    g_autofree char *trace = remote_set_window(request->operands[0], true);
    if (!trace)
        return STATUS_ERROR;
    tell("recording to %s; for the report, run: cctrace stop %s", trace, request->operands[0]);
    return STATUS_OK;
}
