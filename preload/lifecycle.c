#include "preload/lifecycle.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "cupti/attach.h"
#include "cupti/driver.h"
#include "preload/report.h"
#include "preload/window.h"
#include "recorder/facts.h"
#include "recorder/session.h"
#include "recorder/settings.h"
#include "recorder/startup.h"

#define CUDA_INJECTION "CUDA_INJECTION64_PATH"
#define NVTX_INJECTION "NVTX_INJECTION64_PATH"

static bool names_another_tool(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && *value && !strstr(basename(value), "libcctrace");
}

// Says why a process that used CUDA has no GPU records, if the driver never called us.
static void explain_absence(void)
{
    if (cupti_was_attempted())
        return;
    facts_record_cuda_variables();
    if (names_another_tool(CUDA_INJECTION))
        facts_record(TRACE_FACT_CUPTI_PROBLEM,
                     CUDA_INJECTION " gave the process to another tool (%s); run it without that",
                     secure_getenv(CUDA_INJECTION));
    else if (driver_is_started())
        facts_record(TRACE_FACT_CUPTI_PROBLEM,
                     "the driver did not load the tracer; set " CUDA_INJECTION
                     " to it from outside");
    else
        facts_record(TRACE_FACT_CUPTI_PROBLEM,
                     "CUDA did not start in this process; check the driver with `cctrace doctor`");
}

static void finish(void)
{
    if (session.state == SESSION_IDLE || session.pid != getpid())
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    window_finish_keeper();
    if (session_is_recording()) {
        explain_absence();
        cupti_finish();
    }
    if (session_close(SESSION_OVER))
        report_at_exit(session.file->path);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void finish_at_exit(void)
{
    atexit(finish);
}

static void on_session(void)
{
    if (session.has_windows)
        window_start_keeper();
    finish_at_exit();
}

static void prepare_once(void)
{
    startup_prepare(on_session);
    if (getauxval(AT_SECURE) || !settings.library[0])
        return;
    if (!names_another_tool(CUDA_INJECTION))
        setenv(CUDA_INJECTION, settings.library, true);
    if (!names_another_tool(NVTX_INJECTION))
        setenv(NVTX_INJECTION, settings.library, true);
}

void lifecycle_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
}

int InitializeInjection(void)
{
    int saved_errno = errno;
    lifecycle_prepare();
    cupti_attach(false);
    // Handlers run latest first, and this one must precede those that CUPTI has just added.
    finish_at_exit();
    errno = saved_errno;
    return 1;
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    // If the variable already names us, a running driver is loading us now, or has called us.
    const char *injection = secure_getenv(CUDA_INJECTION);
    bool unclaimed = !injection || !*injection;
    lifecycle_prepare();
    if (unclaimed && driver_is_started()) {
        cupti_attach(true);
        finish_at_exit();
    }
    errno = saved_errno;
}

// A process whose CUDA went to another tool has made no call that we saw, but is owed a word.
// This also ends a trace that began before main, whose exit handler is tied to this library.
__attribute__((destructor)) static void stop(void)
{
    if (session.state == SESSION_IDLE && !cupti_was_attempted() && driver_is_started())
        startup_open_session();
    finish();
}
