#include "cupti/attach.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

#include "cupti/api.h"
#include "cupti/buffers.h"
#include "cupti/callbacks.h"
#include "cupti/cures.h"
#include "cupti/driver.h"
#include "cupti/graph_timing.h"
#include "cupti/links.h"
#include "cupti/locate.h"
#include "cupti/peer_copies.h"
#include "observer/observer.h"
#include "observer/permission.h"
#include "python/python.h"
#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/old_glibc.h"
#include "recorder/settings.h"
#include "recorder/startup.h"
#include "recorder/thread.h"
#include "sampler/sampler.h"

enum {
    // A buffer that one flush finds unfinished goes with the next, so a crash costs two of these.
    FLUSH_PERIOD_NS = 30000000,
    FLUSH_PATIENCE_S = 3,
    // How long a closing window waits for the next piece of its work to end.
    DRAIN_PERIODS = 60
};

static const struct activity {
    CUpti_ActivityKind kind;
    bool describes_object; // which may predate a late attach
    bool optional;
    uint32_t since; // the first version that has it
} activities[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, .describes_object = true},
    {CUPTI_ACTIVITY_KIND_CONTEXT, .describes_object = true},
    {CUPTI_ACTIVITY_KIND_STREAM, .describes_object = true},
    {KIND_GREEN_CONTEXT, .describes_object = true, .optional = true, .since = CUPTI_13_2},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
    {CUPTI_ACTIVITY_KIND_MEMCPY},
    {CUPTI_ACTIVITY_KIND_MEMSET},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, .optional = true},
    {CUPTI_ACTIVITY_KIND_JIT, .optional = true},
};

static atomic_bool attempted, collecting;
static pthread_t collector;
static sem_t ending;
// Attaching is the program's doing, and may coincide with a window's opening or closing.
static pthread_mutex_t switching = PTHREAD_MUTEX_INITIALIZER;
static enum {
    ABSENT,
    LOADED,
    SUBSCRIBED,
    READY
} stage;
static atomic_bool is_suspended, is_exiting;

static void hand_over(void)
{
    links_record();
    cupti.ActivityFlushAll(0);
    buffers_end_period();
}

static bool wait_for_end(void)
{
    struct timespec deadline = clock_after(CLOCK_MONOTONIC, FLUSH_PERIOD_NS);
    return !sem_clockwait(&ending, CLOCK_MONOTONIC, &deadline);
}

// The first 13.0 can deadlock in disabling kernels. There they stay on, and are thrown away.
static void disable_activities(void)
{
    graph_timing_stop();
    peer_copies_stop();
    for (size_t i = 0; i < sizeof activities / sizeof *activities; i++)
        if (cupti.version >= activities[i].since &&
            (cupti.version != CUPTI_13_0 ||
             activities[i].kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
            cupti.ActivityDisable(activities[i].kind);
    cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

// The program goes on, so no buffer is forced from CUPTI while the GPU may still fill it.
static void drain(void)
{
    wait_for_end(); // for the launches under way to reach the driver
    disable_activities();
    hand_over();
    for (long least = LONG_MAX, idle = 0; buffers_lent() && idle++ < DRAIN_PERIODS; hand_over()) {
        if (is_exiting) {
            cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
            return;
        }
        if (buffers_lent() < least) {
            least = buffers_lent();
            idle = 0;
        }
        wait_for_end();
    }
    wait_for_end(); // for the calls that awaited that work to return
    // A thread that is in a call as its callback goes off keeps one correlation id ever after.
    if (!session.is_manual)
        callbacks_disable();
}

// The last flush is made here too, so that the exiting thread can give up on it: that thread may be
// in a signal handler that interrupted CUPTI itself.
static void *collect(void *unused)
{
    pthread_setname_np(pthread_self(), "cctrace");
    struct thread *thread = thread_current();
    if (thread)
        thread->busy = true;
    for (; !wait_for_end(); clock_calibrate())
        hand_over();
    links_record();
    if (is_suspended)
        drain();
    else
        cupti_check(cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED),
                    "hand over its records");
    buffers_count_drops(NULL, 0);
    return unused;
}

static void start_collector(void)
{
    sem_init(&ending, 0, 0);
    int error = pthread_create(&collector, NULL, collect, NULL);
    if (error)
        facts_record(TRACE_FACT_CUPTI_PROBLEM,
                     "no thread could be started to collect GPU records (%s); raise `ulimit -u`",
                     strerror(error));
    collecting = !error;
}

static bool end_collector(void)
{
    sem_post(&ending);
    // A backlog is worth waiting for as long as it shrinks.
    for (long before = LONG_MAX, now; (now = buffers_lent()) < before; before = now) {
        struct timespec deadline = clock_after(CLOCK_REALTIME, FLUSH_PATIENCE_S * NS_PER_SECOND);
        if (!pthread_timedjoin_np(collector, NULL, &deadline))
            return true;
    }
    return false;
}

static bool enable_activities(bool late)
{
    for (size_t i = 0; i < sizeof activities / sizeof *activities; i++) {
        const struct activity *activity = &activities[i];
        if (cupti.version < activity->since)
            continue;
        CUptiResult result = late && activity->describes_object
                                 ? cupti.ActivityEnableAndDump(activity->kind)
                                 : cupti.ActivityEnable(activity->kind);
        if (!activity->optional && !cupti_check(result, "enable activity records"))
            return false;
    }
    peer_copies_start(late);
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

// This comes first: if another tool holds CUPTI, none of its settings may be touched.
static bool subscribe(void)
{
    if (stage == LOADED)
        stage = callbacks_subscribe() ? SUBSCRIBED : ABSENT;
    return stage != ABSENT;
}

static bool configure(void)
{
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    return cupti_check(cupti.GetVersion(&cupti.version), "tell its version") &&
           cupti_check(cupti.ActivityRegisterTimestampCallback(clock_now), "take our clock") &&
           buffers_register();
}

// What fails once is not tried again.
static bool turn_on(bool late)
{
    if (!subscribe())
        return false;
    bool is_first = stage != READY;
    stage = callbacks_enable() && (!is_first || configure()) && enable_activities(late) ? READY
                                                                                        : ABSENT;
    if (stage == READY && is_first)
        facts_record(TRACE_FACT_CUPTI, "%u", cupti.version);
    return stage == READY;
}

// A subscription alone slows the launch of a graph, so it waits for the first window.
static void start(bool late, bool curing)
{
    bool records = session_is_recording() && !is_suspended;
    stage = load() ? LOADED : ABSENT;
    if (stage == ABSENT || ((records || curing) && !subscribe())) {
        cures_enable(NULL);
        return;
    }
    if (session.state == SESSION_OVER || (records && !turn_on(late)))
        return;
    if (records && !late)
        graph_timing_start();
    clock_prepare();
    observer_start(driver_symbol, late);
    if (python_is_loaded() && !(late && permission_count_filters()) && !permission_to_read_memory())
        python_allow_reading_waiters(permission_count_filters);
    sampler_start(late);
    if (records)
        start_collector();
}

void cupti_attach(bool late)
{
    if (atomic_exchange(&attempted, true))
        return;
    bool curing = cures_prepare(late);
    startup_open_session();
    if (session.state == SESSION_OVER && !curing)
        return;
    facts_record_cuda_variables();
    if (late)
        facts_record(TRACE_FACT_LATE, "1");
    // Threads started from here inherit the mask, and so never take the program's signals.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // A cancellation that is pending belongs to the program's next cancellation point, not ours.
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&switching);
    start(late, curing);
    pthread_mutex_unlock(&switching);
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool cupti_was_attempted(void)
{
    return attempted;
}

void cupti_resume(void)
{
    pthread_mutex_lock(&switching);
    is_suspended = false;
    if (!collecting && turn_on(true)) {
        observer_resume();
        sampler_resume();
        start_collector();
    }
    pthread_mutex_unlock(&switching);
}

bool cupti_suspend(void)
{
    pthread_mutex_lock(&switching);
    is_suspended = true;
    bool has_ended = true;
    if (atomic_exchange(&collecting, false))
        has_ended = end_collector();
    else if (stage == READY)
        drain();
    else
        callbacks_disable();
    pthread_mutex_unlock(&switching);
    if (!has_ended)
        facts_record(
            TRACE_FACT_CUPTI_PROBLEM,
            "CUPTI did not hand over its last records as the window closed; try a newer one");
    return has_ended;
}

void cupti_stop_waiting(void)
{
    is_exiting = true;
}

void cupti_finish(void)
{
    if (!atomic_exchange(&collecting, false))
        return;
    observer_finish_thread();
    sampler_finish();
    if (!end_collector())
        facts_record(
            TRACE_FACT_CUPTI_PROBLEM,
            "CUPTI did not hand over its last records at exit; let the program stop its CUDA threads and end outside a signal handler");
}
