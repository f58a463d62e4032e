#include "analyzer/cli/remote.h"
#include "analyzer/cli/verbs.h"

int verb_stop(const struct request *request)
{
    g_autofree char *trace = remote_set_window(request->operands[0], false);
    if (!trace)
        return STATUS_ERROR;
    struct request on_trace = *request;
    on_trace.operands = &trace;
    int sealing = verb_seal(&on_trace), reporting = verb_report(&on_trace);
    return MAX(sealing, reporting);
}
