#include "analyzer/cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/cli/installation.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/cli/trace_index.h"
#include "analyzer/cli/traces.h"
#include "analyzer/cli/verbs.h"

// As a shell reports them.
enum {
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128
};

// How often to look whether a window has closed.
static const struct timespec window_period = {0, 100 * MS};

static const struct {
    int number;
    bool stops;
} relayed[] = {{SIGHUP, true}, {SIGINT, true}, {SIGQUIT, true}, {SIGTERM, true},
               {SIGUSR1},      {SIGUSR2},      {SIGALRM}};

// What the program would have inherited, had it been started directly.
static struct {
    bool saved;
    sigset_t mask;
    struct sigaction on_child;
} inherited;

struct launch {
    const struct request *request;
    struct trace_index index;
    bool waits, has_duration;
    pid_t reporter; // on a window; 0 if there is none
};

static void prepare_signals(void)
{
    if (inherited.saved)
        return;
    inherited.saved = true;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    // A report that cannot be written must not take the place of the program's exit status.
    sigset_t failed_writes;
    sigemptyset(&failed_writes);
    sigaddset(&failed_writes, SIGPIPE);
    sigaddset(&failed_writes, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &failed_writes, &inherited.mask);
}

static char **set_time(char **environment, const char *variable, int64_t ns)
{
    g_autofree char *value = ns % MS ? g_strdup_printf("%" G_GINT64_FORMAT "ns", ns)
                                     : g_strdup_printf("%" G_GINT64_FORMAT "ms", ns / MS);
    return g_environ_setenv(environment, variable, value, true);
}

static char **tracing_environment(const struct request *request, const char *library, char **base,
                                  const char *index)
{
    char **environment = g_environ_setenv(g_strdupv(base), "CCTRACE_INDEX", index, true);
    environment = g_environ_setenv(environment, "CCTRACE_REPORT", "none", true);
    // Left from keeping a cure; whoever types `cctrace run` wants a trace.
    const char *output = g_environ_getenv(base, "CCTRACE_OUTPUT");
    if (output && !g_ascii_strcasecmp(output, "none"))
        environment = g_environ_unsetenv(environment, "CCTRACE_OUTPUT");
    if (request->sampling)
        environment = g_environ_setenv(environment, "CCTRACE_SAMPLING", request->sampling, true);
    if (request->capture)
        environment = g_environ_setenv(environment, "CCTRACE_CAPTURE", request->capture, true);
    if (request->given & TAKES(DELAY))
        environment = set_time(environment, "CCTRACE_DELAY", request->delay);
    if (request->given & TAKES(DURATION))
        environment = set_time(environment, "CCTRACE_DURATION", request->duration);
    // LD_PRELOAD has no way to quote these.
    if (!(request->given & TAKES(NO_PRELOAD)) && !strpbrk(library, " :")) {
        // Last, because a sanitizer's runtime insists on being first.
        const char *others = g_environ_getenv(base, "LD_PRELOAD");
        g_autofree char *all = others && *others ? g_strjoin(":", others, library, NULL) : NULL;
        return g_environ_setenv(environment, "LD_PRELOAD", all ? all : library, true);
    }
    const char *const injections[] = {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"};
    for (size_t i = 0; i < G_N_ELEMENTS(injections); i++)
        environment = g_environ_setenv(environment, injections[i], library,
                                       !installation_rival(injections[i]));
    return environment;
}

// Not g_spawn, which resets signals that nohup and the like have set to be ignored. Returns an
// errno.
static int start(char **command, char **environment, pid_t *child)
{
    int failure[2], error = 0;
    if (pipe2(failure, O_CLOEXEC))
        return errno;
    *child = fork();
    if (*child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // the one signal that cannot be relayed
        sigaction(SIGCHLD, &inherited.on_child, NULL);
        sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
        execvpe(command[0], command, environment);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0 ? STATUS_NOT_FOUND : STATUS_ERROR);
    }
    if (*child < 0)
        error = errno;
    close(failure[1]);
    if (!error && read(failure[0], &error, sizeof error) > 0)
        waitpid(*child, NULL, 0);
    close(failure[0]);
    return error;
}

// A terminal signals its whole foreground group, but tells only a session's leader of a hang-up.
static bool child_has_it_too(const siginfo_t *signal, pid_t child)
{
    if (signal->si_code != SI_KERNEL)
        return signal->si_pid == child;
    return signal->si_signo == SIGHUP ? getsid(0) != getpid() : signal->si_signo != SIGALRM;
}

static int64_t to_ns(struct timeval time)
{
    return (time.tv_sec * G_USEC_PER_SEC + time.tv_usec) * US;
}

// In a process of its own: signals must still be relayed, and the program would not outlive us if
// the analysis ran out of memory.
static void report_on_closed_windows(struct launch *launch)
{
    if (launch->reporter && !waitpid(launch->reporter, NULL, WNOHANG))
        return;
    launch->reporter = 0;
    g_autoptr(GPtrArray) traces = trace_index_take_closed(&launch->index);
    if (!traces || !traces->len)
        return;
    pid_t reporter = fork();
    if (!reporter) {
        bool sealed = true;
        traces_seal(traces, launch->request, &sealed);
        traces_report(traces, launch->request);
        fflush(NULL);
        _exit(STATUS_OK);
    }
    if (reporter < 0)
        complain("%s; for the report, run: cctrace report %s", g_strerror(errno),
                 (char *)traces->pdata[0]);
    launch->reporter = MAX(reporter, 0);
}

static void relay_until_exit(struct launch *launch, pid_t child, const sigset_t *awaited,
                             struct outcome *outcome)
{
    struct rusage usage = {0};
    while (!wait4(child, &outcome->wait_status, WNOHANG, &usage)) {
        siginfo_t signal;
        int number = sigtimedwait(awaited, &signal, launch->has_duration ? &window_period : NULL);
        if (launch->has_duration && number < 0)
            report_on_closed_windows(launch);
        for (size_t i = 0; i < G_N_ELEMENTS(relayed); i++) {
            if (relayed[i].number != number)
                continue;
            outcome->interrupted |= relayed[i].stops;
            if (!child_has_it_too(&signal, child))
                kill(child, number);
        }
    }
    outcome->cpu_ns = to_ns(usage.ru_utime) + to_ns(usage.ru_stime);
}

static bool supervise(struct launch *launch, char **environment, struct outcome *outcome)
{
    char **command = launch->request->operands;
    prepare_signals();
    sigset_t awaited, before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(relayed); i++)
        sigaddset(&awaited, relayed[i].number);
    sigprocmask(SIG_BLOCK, &awaited, &before);

    int64_t began = g_get_monotonic_time();
    pid_t child = 0;
    int error = start(command, environment, &child);
    if (error)
        outcome->wait_status =
            W_EXITCODE(error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE, 0);
    else
        relay_until_exit(launch, child, &awaited, outcome);
    outcome->wall_ns = (g_get_monotonic_time() - began) * US;

    // A signal that ended the program must not also end its report. A later one may.
    for (int number; (number = sigtimedwait(&awaited, NULL, &(struct timespec){0})) > 0;)
        outcome->interrupted |= number != SIGCHLD;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (launch->reporter)
        waitpid(launch->reporter, NULL, 0);
    return !error || complain("%s: %s", command[0], g_strerror(error));
}

static bool is_set(char **environment, const char *variable)
{
    const char *value = g_environ_getenv(environment, variable);
    return value && *value;
}

static bool is_manual(char **environment)
{
    g_autofree char *capture = g_strdup(g_environ_getenv(environment, "CCTRACE_CAPTURE"));
    return capture && !g_ascii_strcasecmp(g_strstrip(capture), "manual");
}

struct outcome launch_traced(const struct request *request, const char *library, char **environment)
{
    struct outcome outcome = {.wait_status = W_EXITCODE(STATUS_ERROR, 0)};
    struct launch launch = {request};
    if (!trace_index_create(&launch.index))
        return outcome;
    g_auto(GStrv) tracing = tracing_environment(request, library, environment, launch.index.path);
    launch.index.is_manual = is_manual(tracing);
    launch.waits = launch.index.is_manual || is_set(tracing, "CCTRACE_DELAY");
    launch.has_duration = is_set(tracing, "CCTRACE_DURATION") && !request->cures;
    if (supervise(&launch, tracing, &outcome))
        outcome.traces = trace_index_take(&launch.index);
    trace_index_remove(&launch.index);
    if (!outcome.traces)
        return outcome;

    if (WIFSIGNALED(outcome.wait_status))
        tell("%s was ended by signal %d (%s)", request->operands[0], WTERMSIG(outcome.wait_status),
             g_strsignal(WTERMSIG(outcome.wait_status)));
    if (!outcome.traces->len && !launch.index.taken && launch.waits)
        tell("no trace was made: no window opened in a process that used CUDA");
    else if (!outcome.traces->len && !launch.index.taken)
        tell(
            "no trace was made: no process used CUDA, or the tracer could not reach it; see `cctrace doctor` and --no-preload");
    bool sealed = true;
    traces_seal(outcome.traces, request, &sealed);
    return outcome;
}

int launch_pass_on(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, number);
    prctl(PR_SET_DUMPABLE, 0); // our core would replace the program's
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    return STATUS_SIGNAL_BASE + number;
}
