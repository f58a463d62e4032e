#include "analyzer/cli/remote.h"

#include <sys/shm.h>
#include <sys/stat.h>

#include "analyzer/cli/terminal.h"
#include "trace/mailbox.h"

enum {
    // The process may be reporting on its last window, or waiting for this one's work to end.
    PATIENCE_S = 30
};

struct remote {
    int pid, segment;
    struct mailbox *mailbox;
};

static bool is_ours_and_of(const struct shmid_ds *segment, int pid)
{
    return segment->shm_cpid == pid && segment->shm_segsz == sizeof(struct mailbox) &&
           (segment->shm_perm.mode & SHM_DEST) && segment->shm_perm.cuid == geteuid();
}

static bool attach(struct remote *remote)
{
    struct shm_info totals;
    for (int slot = shmctl(0, SHM_INFO, (struct shmid_ds *)&totals); slot >= 0; slot--) {
        struct shmid_ds segment;
        remote->segment = shmctl(slot, SHM_STAT, &segment);
        if (remote->segment < 0 || !is_ours_and_of(&segment, remote->pid) ||
            (intptr_t)(remote->mailbox = shmat(remote->segment, NULL, 0)) == -1)
            continue;
        if (remote->mailbox->magic == MAILBOX_MAGIC)
            return true;
        shmdt(remote->mailbox);
    }
    return false;
}

static void explain_absence(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    struct stat process;
    if (stat(path, &process))
        complain("there is no process %d", pid);
    else if (process.st_uid != geteuid())
        complain("process %d belongs to user %u, and only its owner may record it", pid,
                 process.st_uid);
    else
        complain(
            "process %d is not waiting to be recorded: it must run under the tracer with CCTRACE_CAPTURE=manual, have started CUDA, and be in this container",
            pid);
}

// The segment outlives its maker for as long as we hold it.
static bool is_alive(const struct remote *remote)
{
    struct shmid_ds segment;
    return !shmctl(remote->segment, IPC_STAT, &segment) && segment.shm_nattch > 1 &&
           remote->mailbox->magic == MAILBOX_MAGIC;
}

static bool await_answer(const struct remote *remote, uint32_t request)
{
    for (int waited = 0; waited < PATIENCE_S; waited++) {
        struct timespec deadline;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec++;
        uint32_t seen = remote->mailbox->answers;
        if ((int32_t)(seen - request) < 0)
            mailbox_wait(&remote->mailbox->answers, seen, &deadline);
        if ((int32_t)(remote->mailbox->answers - request) >= 0)
            return true;
        if (!is_alive(remote))
            return complain("process %d ended before it answered", remote->pid);
    }
    // A window that opened unannounced would stay open.
    remote->mailbox->wants_window = false;
    return complain("process %d did not answer in %d s; is it stopped?", remote->pid, PATIENCE_S);
}

static char *read_text(const struct mailbox *mailbox)
{
    return g_strndup(mailbox->text, sizeof mailbox->text);
}

static char *ask(const struct remote *remote, bool open)
{
    struct mailbox *mailbox = remote->mailbox;
    if ((bool)mailbox->has_window == open) {
        complain(open ? "process %d is being recorded already; `cctrace stop %d` ends that"
                      : "process %d is not being recorded; `cctrace start %d` begins that",
                 remote->pid, remote->pid);
        return NULL;
    }
    mailbox->wants_window = open;
    if (!await_answer(remote, mailbox_ring(mailbox)))
        return NULL;
    g_autofree char *text = read_text(mailbox);
    if ((bool)mailbox->has_window == open || *text == '/')
        return g_steal_pointer(&text);
    complain("process %d: %s", remote->pid, text);
    return NULL;
}

char *remote_set_window(const char *process, bool open)
{
    guint64 pid;
    if (!g_ascii_string_to_unsigned(process, 10, 1, G_MAXINT, &pid, NULL)) {
        complain("%s is not a process id", process);
        return NULL;
    }
    struct remote remote = {(int)pid};
    if (!attach(&remote)) {
        explain_absence(remote.pid);
        return NULL;
    }
    char *trace = ask(&remote, open);
    shmdt(remote.mailbox);
    return trace;
}
