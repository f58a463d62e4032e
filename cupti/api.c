#include "cupti/api.h"

#include <dlfcn.h>

#include "recorder/facts.h"
#include "trace/format.h"

struct cupti_api cupti;

static void *resolve(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        facts_record(TRACE_FACT_CUPTI_PROBLEM, "%s; set CCTRACE_CUPTI to a CUPTI 12 or 13",
                     dlerror());
    return function;
}

bool cupti_resolve(void *library)
{
#define X(name) &&(cupti.name = resolve(library, "cupti" #name))
    return library CUPTI_FUNCTIONS(X);
#undef X
}

bool cupti_check(CUptiResult result, const char *what)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = "an unknown error";
    cupti.GetResultString(result, &name);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        facts_record(TRACE_FACT_CUPTI_PROBLEM,
                     "another profiler or debugger holds CUPTI; run the program without it");
    else
        facts_record(
            TRACE_FACT_CUPTI_PROBLEM,
            "CUPTI could not %s (%s); set CCTRACE_CUPTI to the CUPTI of a toolkit that suits this driver and GPU",
            what, name);
    return false;
}
