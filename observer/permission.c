#include "observer/permission.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "observer/watchpoint.h"

const char *permission_to_see_buffers(void *(*driver_symbol)(const char *name))
{
    if (!driver_symbol("cuKernelGetParamInfo") || !driver_symbol("cuFuncGetParamInfo") ||
        !driver_symbol("cuKernelGetName") || !driver_symbol("cuFuncGetName"))
        return "the driver does not tell a kernel's parameters; install one for CUDA 12.4 or later";
    // The end of a kernel's parameters shows only as an error, which the driver would log.
    return getenv("CUDA_LOG_FILE") ? "CUDA_LOG_FILE is set; unset it" : NULL;
}

// A seccomp filter may answer a call by killing the caller, so a child tries them first, with
// arguments that the kernel refuses. With no exit signal, the program never learns of that child.
static bool child_survives(const long *calls, size_t count)
{
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (!child) {
        prctl(PR_SET_DUMPABLE, 0);
        for (size_t i = 0; i < count; i++)
            syscall(calls[i], 0L, -1L, -1L, -1L, -1L, -1L);
        syscall(SYS_exit_group, 0);
    }
    int status = -1;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) == child && !status;
}

// A large process forks slowly, and a container's filter kills for nothing, so one child tries all.
static bool survives(long call)
{
    static const long all[] = {SYS_process_vm_readv, SYS_perf_event_open, SYS_close_range};
    static bool tried_all, survived_all;
    if (!tried_all)
        survived_all = prctl(PR_GET_SECCOMP) <= 0 || child_survives(all, sizeof all / sizeof *all);
    tried_all = true;
    return survived_all || child_survives(&call, 1);
}

// A number from this thread's status, or 0. It has no cancellation point, and allocates nothing.
static long status_field(const char *key)
{
    char text[4096];
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    long length = syscall(SYS_read, fd, text, sizeof text - 1);
    syscall(SYS_close, fd);
    text[length > 0 ? length : 0] = 0;
    const char *line = strstr(text, key);
    return line ? strtol(line + strlen(key), NULL, 10) : 0;
}

// Kernels before 5.9 do not count them.
long permission_count_filters(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return 0;
    long count = status_field("\nSeccomp_filters:");
    return count ? count : 1;
}

const char *permission_to_read_memory(void)
{
    char from = 0, to;
    bool works =
        survives(SYS_process_vm_readv) && process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1,
                                                           &(struct iovec){&from, 1}, 1, 0) == 1;
    return works ? NULL : "a sandbox refuses process_vm_readv; allow that call";
}

const char *permission_to_try_watchpoints(void)
{
    if (status_field("\nTracerPid:"))
        return "the debug registers were left to the debugger; run without it";
    return survives(SYS_perf_event_open) && survives(SYS_close_range)
               ? NULL
               : "a seccomp filter forbids perf_event_open; allow that call and close_range";
}

const char *permission_to_sample(void)
{
    if (!survives(SYS_close_range))
        return "a seccomp filter forbids close_range; allow that call";
    return syscall(SYS_close_range, ~0U, ~0U, 0)
               ? "the kernel lacks close_range, which Linux 5.9 brought"
               : permission_to_read_memory();
}

const char *permission_to_share_memory(void)
{
    static const long calls[] = {SYS_shmget, SYS_shmat, SYS_shmctl};
    return prctl(PR_GET_SECCOMP) <= 0 || child_survives(calls, sizeof calls / sizeof *calls)
               ? NULL
               : "a seccomp filter forbids it";
}

const char *permission_to_try_perf_events(void)
{
    return survives(SYS_perf_event_open) ? NULL : "a seccomp filter forbids perf events";
}

const char *permission_to_watch(void)
{
    static uint64_t untouched;
    return watchpoint_open((uintptr_t)&untouched, sizeof untouched, true)
               ? NULL
               : permission_explain_refusal(errno);
}

const char *permission_explain_refusal(int error)
{
    switch (error) {
    case EACCES:
    case EPERM:
        return "perf events are refused; set kernel.perf_event_paranoid to 2 or less, give a container CAP_PERFMON, or raise `ulimit -l`";
    case ENOSPC:
        return "no debug register is free; stop the tool that holds them";
    case EMFILE:
    case ENFILE:
        return "no descriptor was free to open a watchpoint; raise `ulimit -n`";
    default:
        return "this kernel offers no hardware watchpoints through perf_event_open";
    }
}
