#include "recorder/message.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat original;
static bool had_stderr;

void message_remember_stderr(void)
{
    had_stderr = !fstat(STDERR_FILENO, &original);
}

bool message_shares_file(int fd)
{
    struct stat now;
    return had_stderr && !fstat(fd, &now) && now.st_dev == original.st_dev &&
           now.st_ino == original.st_ino;
}

// A failed write signals this thread, so the signal is blocked, and taken back if it was ours.
static void write_without_signals(const char *text, size_t size)
{
    sigset_t raised, before, pending;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    sigpending(&pending);
    if (TEMP_FAILURE_RETRY(write(STDERR_FILENO, text, size)) < 0 &&
        (errno == EPIPE || errno == EFBIG)) {
        int ours = errno == EPIPE ? SIGPIPE : SIGXFSZ;
        sigemptyset(&raised);
        sigaddset(&raised, ours);
        if (!sigismember(&pending, ours))
            sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void message(const char *format, ...)
{
    if (!message_shares_file(STDERR_FILENO))
        return;
    char line[PIPE_BUF] = "cctrace: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
            line[length] = '?';
    line[length++] = '\n';

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    write_without_signals(line, length);
    pthread_setcancelstate(cancel_state, NULL);
}
