#include "preload/report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/clock.h"
#include "recorder/message.h"
#include "recorder/settings.h"

#define PATIENCE_NS (10 * NS_PER_SECOND)

// Installed, and in a build tree.
static const char *const analyzer_places[] = {"../bin/cctrace", "../../bin/cctrace",
                                              "../analyzer/cli/cctrace"};
static const char *const tracing_variables[] = {
    "LD_PRELOAD=", "LD_LIBRARY_PATH=", "CUDA_INJECTION64_PATH=", "NVTX_INJECTION64_PATH="};

struct analysis {
    char **arguments;
    posix_spawn_file_actions_t descriptors;
    posix_spawnattr_t attributes;
    const char *failure;
};

static char **environment, output[PATH_MAX];
static const char *output_fault;

// The supervisor has its own copy of the descriptors, which would keep open what a running program
// closes. Old kernels have no close_range.
static void close_inherited_descriptors(void)
{
    _Alignas(struct dirent64) char entries[4096];
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd > STDERR_FILENO; fd--)
            close((int)fd);
        return;
    }
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            int fd = (int)strtol(entry->d_name, NULL, 10);
            if (fd > STDERR_FILENO && fd != folder)
                close(fd);
            at += entry->d_reclen;
        }
    close(folder);
}

// Runs in a child that shares our memory while our thread is suspended. It never execs, so it keeps
// its lack of an exit signal: the program gets no SIGCHLD, and its wait() finds no stranger.
static int supervise(void *data)
{
    struct analysis *analysis = data;
    signal(SIGCHLD, SIG_DFL);
    close_inherited_descriptors();
    pid_t analyzer;
    if (posix_spawn(&analyzer, analysis->arguments[0], &analysis->descriptors,
                    &analysis->attributes, analysis->arguments, environment))
        return 0;
    int status = 0;
    for (uint64_t start = clock_now(); !waitpid(analyzer, &status, WNOHANG); usleep(2000))
        if (clock_now() - start > PATIENCE_NS) {
            kill(analyzer, SIGKILL);
            analysis->failure = "the analyzer needs more time";
            return 0;
        }
    analysis->failure = status ? "the analyzer failed" : NULL;
    return 0;
}

static char **untraced_environment(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        bool keep = true;
        for (size_t j = 0; j < sizeof tracing_variables / sizeof *tracing_variables; j++)
            keep &= strncmp(environ[i], tracing_variables[j], strlen(tracing_variables[j])) != 0;
        if (keep && (copy[kept] = strdup(environ[i])))
            kept++;
    }
    return copy;
}

static const char *run_analyzer(char **arguments)
{
    static _Alignas(16) char stack[128 << 10];
    struct analysis analysis = {arguments, .failure = "the analyzer could not be started"};
    posix_spawn_file_actions_init(&analysis.descriptors);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fd != STDERR_FILENO || !message_shares_file(STDERR_FILENO))
            posix_spawn_file_actions_addopen(&analysis.descriptors, fd, "/dev/null", O_RDWR, 0);
    sigset_t all, none, before;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&analysis.attributes);
    posix_spawnattr_setsigmask(&analysis.attributes, &none);
    posix_spawnattr_setflags(&analysis.attributes, POSIX_SPAWN_SETSIGMASK);

    // The program's handlers must not run in the child.
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = clone(supervise, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &analysis);
    if (child > 0)
        waitpid(child, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    posix_spawn_file_actions_destroy(&analysis.descriptors);
    posix_spawnattr_destroy(&analysis.attributes);
    return analysis.failure;
}

static bool find_analyzer(char *path, size_t size)
{
    for (size_t i = 0; i < sizeof analyzer_places / sizeof *analyzer_places; i++) {
        snprintf(path, size, "%s/%s", settings.library_dir, analyzer_places[i]);
        if (!access(path, X_OK))
            return true;
    }
    return false;
}

// exit() empties stdio only after its handlers, which would put the report amid the program's
// output.
static void flush_shared_log(void)
{
    if (!message_shares_file(STDOUT_FILENO) || ftrylockfile(stdout))
        return;
    fflush_unlocked(stdout);
    funlockfile(stdout);
}

static bool is_wanted(void)
{
    return strcasecmp(settings.report, "none") != 0;
}

void report_prepare(void)
{
    if (!is_wanted() || environment)
        return;
    environment = untraced_environment();
    if (strcasecmp(settings.report, "stderr") != 0)
        output_fault = settings_expand(settings.report, output);
}

void report_on_window(const char *trace)
{
    if (!is_wanted())
        return;
    if (output_fault)
        message("CCTRACE_REPORT=%s: %s; reporting here instead", settings.report, output_fault);
    char analyzer[PATH_MAX + 32];
    char *arguments[] = {analyzer,      "finish",
                         (char *)trace, *output && !output_fault ? "--output" : NULL,
                         output,        NULL};
    const char *failure = find_analyzer(analyzer, sizeof analyzer)
                              ? run_analyzer(arguments)
                              : "no cctrace was found beside the library";
    if (failure)
        message("%s; for the report, run: cctrace report %s", failure, trace);
}

void report_at_exit(const char *trace)
{
    if (is_wanted())
        flush_shared_log();
    report_prepare();
    report_on_window(trace);
}
