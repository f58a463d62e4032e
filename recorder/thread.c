#include "recorder/thread.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/old_glibc.h"

// Reading a thread's CPU time is a system call, so only long intervals pay for it.
enum {
    SAMPLED_INTERVAL_NS = 40000,
    LEAST_SLEEP_NS = 10000
};

_Thread_local struct thread *thread_self __attribute__((tls_model("initial-exec")));
static struct thread *_Atomic logs;
static atomic_uint last_thread;
static pthread_key_t exit_key;
static bool has_exit_key;

static void release(void *value)
{
    struct thread *thread = value;
    if (thread->on_release)
        thread->on_release(thread);
    if (thread->sampled)
        thread->on_leaving_sampler(thread);
    if (session_is_recording() && thread_is_in_trace(thread) && thread->announced) {
        uint64_t now = clock_now();
        thread_mark_time(thread, now);
        thread_record_interval(thread, TRACE_THREAD_END, now, now);
    }
    thread_self = NULL;
    thread->taken = false;
}

void thread_prepare(void)
{
    has_exit_key = !pthread_key_create(&exit_key, release);
}

void thread_reset_in_child(void)
{
    logs = NULL;
    thread_self = NULL;
    if (has_exit_key)
        pthread_setspecific(exit_key, NULL);
}

// Logs are mapped, not malloc'ed: the program's allocator may itself call CUDA.
static struct thread *take_log(void)
{
    for (struct thread *log = logs; log; log = log->next)
        if (!log->taken && !atomic_exchange(&log->taken, true)) {
            memset(&log->identity, 0,
                   offsetof(struct thread, stack_cache.words) - offsetof(struct thread, identity));
            return log;
        }
    struct thread *log =
        mmap(NULL, sizeof *log, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (log == MAP_FAILED)
        return NULL;
    log->taken = true;
    log->calls.file = log->others.file = session.file;
    log->next = logs;
    while (!atomic_compare_exchange_weak(&logs, &log->next, log)) {
    }
    return log;
}

// A call that was in progress when the last window closed may never have been seen to return.
static void join_trace(struct thread *thread)
{
    struct trace_file *file = session.file;
    trace_writer_move(&thread->calls, file);
    trace_writer_move(&thread->others, file);
    memset(&thread->announced, 0,
           offsetof(struct thread, streams) - offsetof(struct thread, announced));
    thread->call_start_ns = 0;
}

OFF_THE_CALL_PATH struct thread *thread_acquire(void)
{
    struct thread *thread = thread_self;
    if (!thread) {
        if (!(thread = thread_self = take_log()))
            return NULL;
        thread->identity =
            (struct trace_thread){.thread = ++last_thread, .tid = (uint32_t)gettid()};
        if (has_exit_key)
            pthread_setspecific(exit_key, thread);
    }
    if (!thread_is_in_trace(thread))
        join_trace(thread);
    thread->identity.first_seen_ns = thread->last_event_ns = thread->sampled_at_ns = clock_now();
    thread->identity.cpu_before_ns = thread->sampled_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    prctl(PR_GET_NAME, thread->identity.name);
    return thread;
}

void thread_detach_logs(struct trace_file *file)
{
    for (struct thread *log = trace_file_detach(file) ? logs : NULL; log; log = log->next) {
        if (log->calls.file == file)
            trace_extent_detach(&log->calls.chunk);
        if (log->others.file == file)
            trace_extent_detach(&log->others.chunk);
    }
}

void *thread_reserve(struct thread *thread, size_t size)
{
    thread->open_poll = NULL;
    if (!thread->announced || !trace_writer_has_room(&thread->calls, size)) {
        size_t both = sizeof thread->identity + size;
        thread->announced =
            trace_writer_reserve(&thread->calls, both) &&
            trace_write(&thread->calls, TRACE_THREAD, &thread->identity, sizeof thread->identity);
        if (!thread->announced) {
            session_warn_if_stopped();
            return NULL;
        }
    }
    return trace_writer_reserve(&thread->calls, size);
}

OFF_THE_CALL_PATH void thread_record_interval(struct thread *thread, enum trace_kind kind,
                                              uint64_t start_ns, uint64_t end_ns)
{
    struct trace_interval *interval = thread_reserve(thread, sizeof *interval);
    if (!interval)
        return;
    interval->start_ns = start_ns;
    interval->end_ns = end_ns;
    trace_writer_commit(&thread->calls, kind, sizeof *interval);
}

void thread_mark_time(struct thread *thread, uint64_t now)
{
    int64_t interval = (int64_t)(now - thread->last_event_ns);
    thread->last_event_ns = now;
    thread->last_interval_ns = (uint64_t)interval;
    if (interval < SAMPLED_INTERVAL_NS)
        return;
    uint64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t read_at = thread->returned_ns ? clock_now() : now;
    int64_t asleep = (int64_t)(read_at - thread->sampled_at_ns - (cpu - thread->sampled_cpu_ns));
    thread->sampled_at_ns = read_at;
    thread->sampled_cpu_ns = cpu;
    if (asleep >= LEAST_SLEEP_NS)
        thread_record_interval(thread, TRACE_ASLEEP,
                               now - (uint64_t)(asleep < interval ? asleep : interval), now);
}

void thread_record(enum trace_kind kind, const void *record, size_t size, const char *text)
{
    struct thread *thread = session_is_recording() ? thread_current() : NULL;
    if (thread && !trace_write_text(&thread->others, kind, record, size, text) && !thread->is_mute)
        session_warn_if_stopped();
}
