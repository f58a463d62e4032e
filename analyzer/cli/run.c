#include <unistd.h>

#include "analyzer/cli/installation.h"
#include "analyzer/cli/launch.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/cli/traces.h"
#include "analyzer/cli/try.h"
#include "analyzer/cli/verbs.h"

static void warn_of_lacks(const char *library)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *cupti = installation_cupti(library, &error);
    const char *rival = installation_rival("CUDA_INJECTION64_PATH");
    if (rival)
        tell(
            "warning: no GPU work will be recorded: CUDA_INJECTION64_PATH gives CUDA to %s; unset it",
            rival);
    else if (!cupti)
        tell("warning: no GPU work will be recorded unless the program brings its own CUPTI: %s",
             error->message);
}

// Returns the program's wait status.
static int run_once(const struct request *request, const char *library)
{
    struct outcome outcome = launch_traced(request, library, environ);
    g_autoptr(GPtrArray) traces = outcome.traces;
    if (traces)
        traces_report(traces, request);
    return outcome.wait_status;
}

int verb_run(const struct request *request)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *library = installation_library(&error);
    if (!library) {
        complain_of(error);
        return STATUS_ERROR;
    }
    warn_of_lacks(library);
    return launch_pass_on(request->cures ? try_cures(request, library)
                                         : run_once(request, library));
}
