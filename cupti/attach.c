#include "cupti/attach.h"

#include <pthread.h>
#include <signal.h>
#include <strings.h>
#include <unistd.h>

#include "cupti/api.h"
#include "cupti/buffers.h"
#include "cupti/callbacks.h"
#include "cupti/driver.h"
#include "cupti/links.h"
#include "cupti/locate.h"
#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/settings.h"
#include "recorder/thread.h"

enum {
    FLUSH_PERIOD_US = 200000,
    FLUSH_PATIENCE_S = 2
};

static const struct activity {
    CUpti_ActivityKind kind;
    bool describes_object; // which may predate a late attach
    bool optional;
} activities[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, .describes_object = true},
    {CUPTI_ACTIVITY_KIND_CONTEXT, .describes_object = true},
    {CUPTI_ACTIVITY_KIND_STREAM, .describes_object = true},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
    {CUPTI_ACTIVITY_KIND_MEMCPY},
    {CUPTI_ACTIVITY_KIND_MEMSET},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, .optional = true},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, .optional = true},
    {CUPTI_ACTIVITY_KIND_JIT, .optional = true},
};

static atomic_bool attempted;
static _Atomic pid_t attached_pid; // flushing in a forked child hangs
// Keeps the timer out of CUPTI once the process is exiting. No callback takes it.
static pthread_mutex_t flushing = PTHREAD_MUTEX_INITIALIZER;

static void collect(uint32_t flags)
{
    struct thread *thread = thread_current();
    if (!thread)
        return;
    thread->busy = true;
    links_record();
    cupti.ActivityFlushAll(flags);
    thread->busy = false;
}

static void *flush_periodically(void *unused)
{
    pthread_setname_np(pthread_self(), "cctrace");
    for (bool attached = true; attached;) {
        usleep(FLUSH_PERIOD_US);
        pthread_mutex_lock(&flushing);
        attached = attached_pid;
        if (attached)
            collect(0);
        pthread_mutex_unlock(&flushing);
    }
    return unused;
}

static bool enable_activities(bool late)
{
    for (size_t i = 0; i < sizeof activities / sizeof *activities; i++) {
        const struct activity *activity = &activities[i];
        CUptiResult result = late && activity->describes_object
                                 ? cupti.ActivityEnableAndDump(activity->kind)
                                 : cupti.ActivityEnable(activity->kind);
        if (!activity->optional && !cupti_check(result, "enable activity records"))
            return false;
    }
    return true;
}

static bool load(void)
{
    char problem[PATH_MAX] = "CCTRACE_CUPTI=off turned CUPTI off; unset it";
    int version = driver_version();
    facts_record(TRACE_FACT_DRIVER, "%d", version);
    void *library =
        strcasecmp(settings.cupti, "off") != 0
            ? cupti_locate(settings.cupti, settings.library_dir, version, problem, sizeof problem)
            : NULL;
    if (!library)
        facts_record(TRACE_FACT_CUPTI_PROBLEM, "%s", problem);
    return cupti_resolve(library);
}

static void start(bool late)
{
    // Subscribing comes first: if another tool holds CUPTI, none of its settings may be touched.
    if (!load() || !callbacks_subscribe())
        return;
    cupti.GetVersion(&cupti.version);
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (!cupti_check(cupti.ActivityRegisterTimestampCallback(clock_now), "take our clock") ||
        !buffers_register())
        return;
    attached_pid = getpid();
    if (enable_activities(late))
        facts_record(TRACE_FACT_CUPTI, "%u", cupti.version);
    pthread_t timer;
    if (!pthread_create(&timer, NULL, flush_periodically, NULL))
        pthread_detach(timer);
}

void cupti_attach(bool late)
{
    if (atomic_exchange(&attempted, true) || !session_open())
        return;
    facts_record_cuda_variables();
    if (late)
        facts_record(TRACE_FACT_LATE, "1");
    // Threads started from here inherit the mask, and so never take the program's signals.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    start(late);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool cupti_was_attempted(void)
{
    return attempted;
}

void cupti_finish(void)
{
    pid_t self = getpid();
    struct timespec deadline = clock_deadline(FLUSH_PATIENCE_S);
    if (!atomic_compare_exchange_strong(&attached_pid, &self, 0) ||
        pthread_mutex_timedlock(&flushing, &deadline))
        return;
    pthread_mutex_unlock(&flushing);
    collect(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}
