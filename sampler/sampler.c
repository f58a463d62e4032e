#include "sampler/sampler.h"

#include <errno.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <semaphore.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "observer/permission.h"
#include "python/python.h"
#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/old_glibc.h"
#include "recorder/settings.h"
#include "recorder/stacks.h"
#include "sampler/signal_timer.h"
#include "sampler/task_clock.h"
#include "sampler/task_state.h"

enum {
    MOST_THREADS = 64,
    LONGEST_RECORD = 250, // periods, so that a crash loses little of a long wait
    // A thread that ends sooner is not worth a perf event or a timer.
    PERIODS_BEFORE_CLOCK = 1,
};

enum place_state {
    PLACE_FREE,
    PLACE_TAKEN, // its thread is filling it in
    PLACE_IN_USE,
    PLACE_LEFT, // the sampler has yet to clear it
};

// One thread's place.
struct sampled {
    _Atomic enum place_state state;
    struct thread *thread; // whose memory is never released
    pid_t tid;
    uint32_t id;
    void *_Atomic python;
    // The rest is the sampler's own.
    unsigned age;
    struct task_clock *clock;
    struct trace_sample wait; // not yet recorded, if it has periods
    uint64_t cpu_ns;          // at the last look
};

static struct sampled *places;
static struct signal_timer *timers; // by place; NULL unless the signal is used
static struct snapshot snapshot;
static atomic_bool is_on;
static const char *clock_problem; // why running native code cannot be sampled
static long filters;              // of seccomp, under which that was found
static pthread_t sampler;
static sem_t woken; // by the exit, or by a window

static struct signal_timer *timer_of(const struct sampled *place)
{
    return &timers[place - places];
}

static void record(struct trace_sample *sample)
{
    if (sample->periods && sample->stack)
        thread_record(TRACE_SAMPLE, sample, sizeof *sample, NULL);
    sample->periods = 0;
}

static void give_up_clocks(const char *problem)
{
    if (problem && !clock_problem)
        facts_record(TRACE_FACT_CLOCK_PROBLEM, "%s", clock_problem = problem);
}

static void stop_clock(struct sampled *place)
{
    if (place->clock)
        task_clock_close(place->clock);
    place->clock = NULL;
    if (timers)
        signal_timer_stop(timer_of(place));
}

static void keep_clock(struct sampled *place)
{
    if (clock_problem)
        stop_clock(place);
    else if (timers)
        signal_timer_keep(timer_of(place), place->tid);
    else if (!place->clock && !(place->clock = task_clock_open(place->tid)) && errno != ESRCH)
        give_up_clocks(errno == EACCES || errno == EPERM
                           ? "perf events are refused"
                           : "the kernel offers no task clock through perf events");
}

static uint32_t unwind_snapshot(void)
{
    return stacks_record_copy((struct frame_registers){snapshot.instruction + 1,
                                                       snapshot.stack_pointer,
                                                       snapshot.frame_pointer},
                              snapshot.stack, snapshot.size);
}

static unsigned take_snapshot(struct sampled *place)
{
    return timers ? signal_timer_take(timer_of(place), &snapshot)
                  : place->clock && task_clock_take(place->clock, &snapshot);
}

// Most snapshots of a thread that waits for the GPU are of its spinning, and are not worth
// unwinding.
static void record_snapshots(struct sampled *place)
{
    for (unsigned periods; (periods = take_snapshot(place));) {
        uint64_t age = clock_read(CLOCK_MONOTONIC) - snapshot.time_ns, time = clock_now() - age,
                 call_start =
                     atomic_load_explicit(&place->thread->call_start_ns, memory_order_relaxed);
        if ((!call_start || time < call_start) && !session.paused)
            record(&(struct trace_sample){.thread = place->id,
                                          time,
                                          unwind_snapshot(),
                                          (uint16_t)MIN(periods, LONGEST_RECORD)});
    }
}

static uint32_t python_stack(const struct sampled *place)
{
    uint64_t addresses[TRACE_MAX_FRAMES];
    size_t depth = place->python ? python_sample(place->python, addresses, TRACE_MAX_FRAMES) : 0;
    return depth ? stacks_record(addresses, depth) : 0;
}

// Python's frames are read as they are now. A native thread that is running has its clock.
static void look_at(struct sampled *place)
{
    struct timespec cpu;
    if (clock_gettime(task_cpu_clock(place->tid), &cpu))
        return;
    uint64_t cpu_ns = (uint64_t)cpu.tv_sec * NS_PER_SECOND + (uint64_t)cpu.tv_nsec;
    bool has_run = cpu_ns != place->cpu_ns;
    place->cpu_ns = cpu_ns;
    if (!has_run && place->wait.periods && place->wait.periods < LONGEST_RECORD &&
        !session.paused) {
        place->wait.periods++;
        return;
    }
    record(&place->wait);
    if (atomic_load_explicit(&place->thread->call_start_ns, memory_order_relaxed) || session.paused)
        return;
    struct trace_sample sample = {.thread = place->id,
                                  clock_now(),
                                  python_stack(place),
                                  1,
                                  task_state(place->tid, &snapshot)};
    if (sample.state == TRACE_HOST_RUNNING) {
        record(&sample);
        return;
    }
    if (!sample.stack) {
        snapshot_copy_stack(&snapshot);
        sample.stack = unwind_snapshot();
    }
    place->wait = sample;
}

static void clear(struct sampled *place)
{
    record(&place->wait);
    stop_clock(place);
    place->age = 0;
}

static void tick(void)
{
    if (timers)
        give_up_clocks(signal_timer_check());
    for (struct sampled *place = places; place < places + MOST_THREADS; place++) {
        enum place_state state = place->state;
        if (state < PLACE_IN_USE)
            continue;
        record_snapshots(place);
        if (state == PLACE_LEFT) {
            clear(place);
            place->state = PLACE_FREE;
            continue;
        }
        look_at(place);
        if (place->python)
            stop_clock(place);
        else if (place->age++ >= PERIODS_BEFORE_CLOCK)
            keep_clock(place);
    }
}

static void clear_all(void)
{
    for (struct sampled *place = places; place < places + MOST_THREADS; place++)
        if (place->state >= PLACE_IN_USE)
            clear(place);
}

// False if there are no more.
static bool sleep_until_tick(uint64_t *next_ns)
{
    *next_ns = MAX(*next_ns + TRACE_SAMPLE_PERIOD_NS, clock_read(CLOCK_MONOTONIC));
    struct timespec deadline = {(time_t)(*next_ns / NS_PER_SECOND),
                                (long)(*next_ns % NS_PER_SECOND)};
    sem_clockwait(&woken, CLOCK_MONOTONIC, &deadline);
    while (is_on && session.state == SESSION_WAITING) {
        clear_all();
        sem_wait(&woken);
    }
    return is_on && session_is_recording();
}

// ThreadSanitizer takes equal descriptors for one file, so under it the sampler's are kept apart.
static void skip_low_descriptors(void)
{
#ifdef UNDER_THREAD_SANITIZER
    for (int i = 0; i < 256; i++)
        syscall(SYS_eventfd2, 0, 0);
#endif
}

// It opens files behind the program's back, so it takes a table of descriptors of its own.
static void *sample(void *unused)
{
    pthread_setname_np(pthread_self(), "cctrace-sampler");
    const char *problem = syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE)
                              ? "close_range gave it no table of descriptors of its own"
                              : NULL;
    skip_low_descriptors();
    struct thread *thread = thread_current();
    if (!thread)
        return unused;
    thread->busy = thread->is_mute = true;
    for (uint64_t next_ns = 0; !problem && sleep_until_tick(&next_ns);) {
        if (permission_count_filters() > filters)
            problem = "the program installed a seccomp filter";
        else
            tick();
    }
    is_on = false;
    if (problem)
        facts_record(TRACE_FACT_SAMPLER_PROBLEM, "%s", problem);
    clear_all();
    return unused;
}

static void *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static const char *start_thread(bool late, bool uses_signal)
{
    filters = permission_count_filters();
    if (late && filters)
        return "CUDA started before the tracer, under a seccomp filter; use `cctrace run`";
    const char *problem = permission_to_sample();
    if (problem)
        return problem;
    const char *refusal = uses_signal ? signal_timer_install() : permission_to_try_perf_events();
    give_up_clocks(refusal);
    if (!(places = map(MOST_THREADS * sizeof *places)) ||
        (uses_signal && !refusal && !(timers = map(MOST_THREADS * sizeof *timers))))
        return "there was no memory for it; raise `ulimit -v`";
    sem_init(&woken, 0, 0);
    is_on = true;
    if (!pthread_create(&sampler, NULL, sample, NULL))
        return NULL;
    is_on = false;
    return "no thread could be started for it; raise `ulimit -u`";
}

void sampler_start(bool late)
{
    if (!strcasecmp(settings.sampling, "off"))
        return;
    bool uses_signal = !strcasecmp(settings.sampling, "signal");
    facts_record(TRACE_FACT_SAMPLING, "%s", uses_signal ? "signal" : "auto");
    const char *problem = start_thread(late, uses_signal);
    if (problem)
        facts_record(TRACE_FACT_SAMPLER_PROBLEM, "%s", problem);
}

void sampler_resume(void)
{
    if (is_on)
        sem_post(&woken);
}

static void leave(struct thread *thread)
{
    struct sampled *place = atomic_exchange(&thread->sampled, NULL);
    if (timers)
        signal_timer_leave(timer_of(place));
    place->state = PLACE_LEFT;
}

OFF_THE_CALL_PATH static void take_place(struct thread *thread)
{
    thread->met_sampler = true;
    for (struct sampled *place = places; place < places + MOST_THREADS; place++) {
        enum place_state expected = PLACE_FREE;
        if (!atomic_compare_exchange_strong(&place->state, &expected, PLACE_TAKEN))
            continue;
        place->thread = thread;
        place->tid = (pid_t)thread->identity.tid;
        place->id = thread->identity.thread;
        place->python = python_thread_handle();
        if (timers)
            signal_timer_enter(timer_of(place));
        thread->on_leaving_sampler = leave;
        thread->sampled = place;
        place->state = PLACE_IN_USE;
        return;
    }
}

void sampler_note_call(struct thread *thread)
{
    if (!thread->met_sampler && thread->recorded &&
        atomic_load_explicit(&is_on, memory_order_acquire))
        take_place(thread);
}

// The exiting thread may be in a signal handler that interrupted the loader, which the sampler
// awaits.
void sampler_finish(void)
{
    if (!atomic_exchange(&is_on, false))
        return;
    sem_post(&woken);
    struct timespec deadline = clock_after(CLOCK_REALTIME, NS_PER_SECOND);
    pthread_timedjoin_np(sampler, NULL, &deadline);
}
