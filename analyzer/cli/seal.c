#include "analyzer/cli/traces.h"
#include "analyzer/cli/verbs.h"

int verb_seal(const struct request *request)
{
    bool complete = true;
    g_autoptr(GPtrArray) paths = traces_find(request->operands, request->operand_count, &complete);
    traces_seal(paths, request, &complete);
    return complete ? STATUS_OK : STATUS_ERROR;
}
