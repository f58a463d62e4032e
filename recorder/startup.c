#include "recorder/startup.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/facts.h"
#include "recorder/intern.h"
#include "recorder/message.h"
#include "recorder/modules.h"
#include "recorder/ranges.h"
#include "recorder/session.h"
#include "recorder/settings.h"
#include "recorder/stacks.h"
#include "recorder/thread.h"

enum {
    MOST_NAME_CLASHES = 100000
};

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static void (*_Atomic on_opened)(void);
static char wanted_path[PATH_MAX];
static uint64_t max_size;

// The child abandons all that it inherited, locks included. It may begin a trace of its own, unless
// its parent had started CUDA: then CUDA refuses it, and the inherited CUPTI would hang.
static void reset_in_child(void)
{
    opening = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (session.state != SESSION_IDLE)
        session.state = SESSION_OVER;
    thread_reset_in_child();
    ranges_reset_in_child();
    stacks_reset_in_child();
}

static void prepare_once(void)
{
    int saved_errno = errno;
    message_remember_stderr();
    settings_load();
    thread_prepare();
    pthread_atfork(stacks_hold_for_fork, stacks_release_after_fork, reset_in_child);
    if (getauxval(AT_SECURE))
        session.state = SESSION_OVER;
    errno = saved_errno;
}

void startup_prepare(void (*opened)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    on_opened = opened;
    pthread_once(&once, prepare_once);
}

// On a clash, "name.cct" becomes "name.1.cct".
static int create_unique(struct trace_file *file, const char *path)
{
    struct trace_header header = {.pid = (uint32_t)session.pid,
                                  .start_ns = clock_now(),
                                  .start_unix_ns = clock_read(CLOCK_REALTIME)};
    if (getrandom(&header.run_id, sizeof header.run_id, GRND_NONBLOCK) < 0)
        header.run_id = header.start_unix_ns;
    int error = trace_file_create(file, path, &header, max_size);
    const char *dot = strrchr(strrchr(path, '/'), '.');
    int stem = (int)(dot ? (size_t)(dot - path) : strlen(path));
    for (int n = 1; error == EEXIST && n < MOST_NAME_CLASHES; n++) {
        char other[PATH_MAX + 16];
        snprintf(other, sizeof other, "%.*s.%d%s", stem, path, n, path + stem);
        error = trace_file_create(file, other, &header, max_size);
    }
    return error;
}

// Tells `cctrace run` of the trace, which it could not otherwise find among its children's.
static void add_to_index(void)
{
    int fd = settings.index[0] ? open(settings.index, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    if (write(fd, session.file->path, strlen(session.file->path) + 1) < 0)
        message("the trace is %s", session.file->path);
    close(fd);
}

// Returns NULL, or the fault.
static const char *choose_path(char path[PATH_MAX])
{
    const char *fault = settings_expand(settings.output, path);
    struct stat status;
    if (fault || stat(path, &status) || S_ISREG(status.st_mode))
        return fault;
    if (!S_ISDIR(status.st_mode))
        return "it is not a file or a folder";
    char pattern[PATH_MAX + sizeof SETTINGS_DEFAULT_OUTPUT];
    snprintf(pattern, sizeof pattern, "%s/%s", settings.output, SETTINGS_DEFAULT_OUTPUT);
    return settings_expand(pattern, path);
}

#define REFUSE(...) (message("not tracing: " __VA_ARGS__), false)

static bool accept_capture(void)
{
    uint64_t delay_ns = 0;
    session.follows_profiler = !strcasecmp(settings.capture, "profiler");
    session.is_manual = !strcasecmp(settings.capture, "manual");
    if (!session.follows_profiler && !session.is_manual && strcasecmp(settings.capture, "all") != 0)
        return REFUSE("CCTRACE_CAPTURE=%s is neither all nor profiler nor manual",
                      settings.capture);
    if (*settings.delay && !settings_parse_time(settings.delay, &delay_ns))
        return REFUSE("CCTRACE_DELAY=%s is not a time such as 30s or 5min", settings.delay);
    if (*settings.duration &&
        (!settings_parse_time(settings.duration, &session.duration_ns) || !session.duration_ns))
        return REFUSE("CCTRACE_DURATION=%s is not a time such as 500ms or 10s", settings.duration);
    if (delay_ns && (session.follows_profiler || session.is_manual))
        return REFUSE("CCTRACE_DELAY and CCTRACE_CAPTURE=%s both say when to start; unset one",
                      settings.capture);
    if (session.duration_ns && session.follows_profiler)
        return REFUSE("CCTRACE_DURATION and CCTRACE_CAPTURE=%s both say when to stop; unset one",
                      settings.capture);
    if (settings.loaded_ns + delay_ns > clock_read(CLOCK_MONOTONIC))
        session.opens_ns = settings.loaded_ns + delay_ns;
    session.has_windows = session.is_manual || session.opens_ns || session.duration_ns;
    return true;
}

static bool accept_settings(void)
{
    if (!strcasecmp(settings.output, "none") || !accept_capture())
        return false;
    if (!(max_size = settings_parse_size(settings.max_size)))
        return REFUSE("CCTRACE_MAX_SIZE=%s is not a size such as 500M", settings.max_size);
    if (strcasecmp(settings.observe, "all") != 0 && strcasecmp(settings.observe, "calls") != 0)
        return REFUSE("CCTRACE_OBSERVE=%s is neither all nor calls", settings.observe);
    if (strcasecmp(settings.sampling, "auto") != 0 &&
        strcasecmp(settings.sampling, "signal") != 0 && strcasecmp(settings.sampling, "off") != 0)
        return REFUSE("CCTRACE_SAMPLING=%s is none of auto, signal and off", settings.sampling);
    if (strcasecmp(settings.graphs, "auto") != 0 && strcasecmp(settings.graphs, "nodes") != 0)
        return REFUSE("CCTRACE_GRAPHS=%s is neither auto nor nodes", settings.graphs);
    const char *fault = choose_path(wanted_path);
    return !fault || REFUSE("CCTRACE_OUTPUT=%.200s: %s", settings.output, fault);
}

// `file` is NULL if memory has run out.
static bool begin_trace(struct trace_file *file, char *fault, size_t size)
{
    int error = file ? create_unique(file, wanted_path) : ENOMEM;
    if (error) {
        snprintf(fault, size, "cannot create %s: %s; set CCTRACE_OUTPUT to a writable place",
                 wanted_path, strerror(error));
        return false;
    }
    session.file = file;
    add_to_index();
    return true;
}

static enum session_state begin_session(void)
{
    char fault[2 * PATH_MAX];
    if (!accept_settings())
        return SESSION_OVER;
    session.pid = getpid();
    session.paused = session.follows_profiler;
    bool has_memory = intern_start();
    if (has_memory && (session.is_manual || session.opens_ns))
        return SESSION_WAITING;
    if (begin_trace(has_memory ? session.file : NULL, fault, sizeof fault))
        return SESSION_RECORDING;
    message("not tracing: %s", fault);
    return SESSION_OVER;
}

OFF_THE_CALL_PATH bool startup_open_session(void)
{
    if (session.state != SESSION_IDLE)
        return session_is_recording();
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&opening);
    bool was_idle = session.state == SESSION_IDLE;
    if (was_idle)
        session.state = begin_session();
    bool began = was_idle && session.state != SESSION_OVER;
    pthread_mutex_unlock(&opening);
    if (began) {
        facts_record_process();
        ranges_record_held();
        on_opened();
    }
    pthread_setcancelstate(cancel_state, NULL);
    return session_is_recording();
}

// A thread that has stalled since the last window may still use that one's structure.
bool startup_open_window(char *fault, size_t size)
{
    struct trace_file *file =
        mmap(NULL, sizeof *file, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!begin_trace(file == MAP_FAILED ? NULL : file, fault, size)) {
        if (file != MAP_FAILED)
            munmap(file, sizeof *file);
        return false;
    }
    intern_forget();
    modules_forget();
    session.paused = true;
    session.state = SESSION_RECORDING;
    facts_record_kept();
    return true;
}
