#include "preload/window.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "cupti/attach.h"
#include "observer/permission.h"
#include "preload/report.h"
#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/message.h"
#include "recorder/ranges.h"
#include "recorder/settings.h"
#include "recorder/startup.h"
#include "recorder/thread.h"
#include "trace/mailbox.h"

// The exit may find a window closing, and waits as long as CUPTI and the analyzer are given.
#define EXIT_PATIENCE_NS (15 * NS_PER_SECOND)

static struct mailbox unshared, *mailbox = &unshared;
static pthread_t keeper;
static atomic_bool is_kept;
static uint64_t due_ns; // when the clock opens or closes a window; 0 for never

static void set_end(void)
{
    due_ns = session.duration_ns ? clock_read(CLOCK_MONOTONIC) + session.duration_ns : 0;
}

static void open_window(void)
{
    char fault[sizeof mailbox->text];
    bool opened = startup_open_window(fault, sizeof fault);
    snprintf(mailbox->text, sizeof mailbox->text, "%s", opened ? session.file->path : fault);
    if (opened) {
        cupti_resume();
        facts_record_moment(TRACE_FACT_WINDOW_START);
        session.paused = false;
        ranges_record_held();
        set_end();
    } else if (!session.is_manual) {
        message("not tracing: %s", fault);
        session.state = SESSION_OVER;
    }
    mailbox->has_window = opened;
}

static void close_window(bool on_request)
{
    facts_record_moment(TRACE_FACT_WINDOW_END);
    session.paused = true;
    if (on_request)
        facts_record_moment(TRACE_FACT_STOPPED);
    bool may_reopen = cupti_suspend() && session.is_manual;
    bool has_closed = session_close(may_reopen ? SESSION_WAITING : SESSION_OVER);
    thread_detach_logs(session.file);
    due_ns = 0;
    mailbox->has_window = false;
    if (has_closed && !on_request)
        report_on_window(session.file->path);
}

static void *keep(void *unused)
{
    pthread_setname_np(pthread_self(), "cctrace-window");
    for (uint32_t served = 0; is_kept && session.state != SESSION_OVER;) {
        struct timespec due = {(time_t)(due_ns / NS_PER_SECOND), (long)(due_ns % NS_PER_SECOND)};
        mailbox_wait(&mailbox->requests, served, due_ns ? &due : NULL);
        uint32_t requests = mailbox->requests;
        bool is_open = session_is_recording();
        bool is_asked = requests != served && (bool)mailbox->wants_window != is_open;
        if (!is_kept)
            break;
        if (is_asked || (due_ns && clock_read(CLOCK_MONOTONIC) >= due_ns)) {
            if (is_open)
                close_window(is_asked);
            else
                open_window();
        }
        mailbox->answers = served = requests;
        mailbox_wake(&mailbox->answers);
    }
    mailbox->magic = 0;
    return unused;
}

// Returns NULL, or the fault.
static const char *share_mailbox(void)
{
    const char *refusal = permission_to_share_memory();
    int id = refusal ? -1 : shmget(IPC_PRIVATE, sizeof *mailbox, 0600);
    if (id < 0)
        return refusal ? refusal : strerror(errno);
    void *shared = shmat(id, NULL, 0);
    int error = errno;
    shmctl(id, IPC_RMID, NULL);
    if (shared == MAP_FAILED)
        return strerror(error);
    madvise(shared, sizeof *mailbox, MADV_DONTFORK);
    mailbox = shared;
    mailbox->magic = MAILBOX_MAGIC;
    return NULL;
}

// The thread inherits the mask, and so never takes the program's signals.
static int start_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    is_kept = true;
    int error = pthread_create(&keeper, NULL, keep, NULL);
    if (error)
        is_kept = false;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void window_start_keeper(void)
{
    report_prepare();
    due_ns = session.opens_ns;
    if (session_is_recording())
        set_end();
    const char *fault = session.is_manual ? share_mailbox() : NULL;
    int error = fault ? 0 : start_thread();
    if (fault)
        message("not tracing: CCTRACE_CAPTURE=manual needs System V shared memory: %s", fault);
    else if (error)
        message("not tracing: no thread could be started for the window (%s); raise `ulimit -u`",
                strerror(error));
    else if (session.is_manual)
        message("waiting; to record %s, run: cctrace start %d", program_invocation_short_name,
                (int)session.pid);
    if (fault || error) {
        mailbox->magic = 0;
        session_close(SESSION_OVER);
        session.state = SESSION_OVER;
    }
}

void window_finish_keeper(void)
{
    if (!atomic_exchange(&is_kept, false))
        return;
    mailbox_ring(mailbox);
    struct timespec deadline = clock_after(CLOCK_REALTIME, EXIT_PATIENCE_NS);
    pthread_timedjoin_np(keeper, NULL, &deadline);
    if (session.state == SESSION_WAITING && !session.is_manual)
        message("nothing was recorded: %s ended before CCTRACE_DELAY=%s had passed",
                program_invocation_short_name, settings.delay);
}
