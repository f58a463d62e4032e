// Programs that take away the tracer's descriptors, its file or its right to write.
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/hazards/hazards.h"

enum {
    CANARIES = 16,
    SEVERAL_CHUNKS = 20000, // launches
};

void plant_canaries(void)
{
    let_collectors_finish();
    closefrom(3);
    for (int fd = 3; fd < 3 + CANARIES; fd++) {
        char name[32];
        snprintf(name, sizeof name, "canary%d", fd);
        int opened = open(name, O_RDWR | O_CREAT, 0600);
        CHECK(opened >= 0 && dup2(opened, fd) == fd && pwrite(fd, "canary", 6, 0) == 6);
    }
}

void check_canaries(void)
{
    for (int fd = 3; fd < 3 + CANARIES; fd++) {
        char text[8] = "";
        CHECK(read(fd, text, sizeof text) == 6 && strcmp(text, "canary") == 0);
    }
}

SCENARIO(reuse_descriptors)
{
    work(1);
    plant_canaries();
    run_threads(1, work_on_thread, &(long){SEVERAL_CHUNKS});
    check_canaries();
}

// Prints what the tracer might have left in the process.
SCENARIO(inventory)
{
    if (argument)
        work(3);
    glob_t found;
    if (!argument && !glob("/proc/self/{fd,task}/*", GLOB_BRACE, NULL, &found))
        printf("%zu descriptors and threads\n", found.gl_pathc);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("signal %d: %d %d\n", number, action.sa_handler == SIG_DFL,
               sigismember(&blocked, number));
    }
}

SCENARIO(limit_file_size)
{
    rlim_t limit = strtoul(argument, NULL, 10);
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}));
    work(SEVERAL_CHUNKS);
    puts("done");
}

SCENARIO(lose_access)
{
    work(1);
    CHECK(!chmod(".", 0) && (geteuid() || !setuid(65534)));
    work(SEVERAL_CHUNKS);
    puts("done");
}

// The trace is moved away, and another file takes its name.
SCENARIO(replace_trace)
{
    work(1);
    // The name never stands empty, or the library's own thread could find that first.
    FILE *usurper = fopen("usurper", "w");
    CHECK(usurper && fputs("mine", usurper) >= 0 && !fclose(usurper));
    (void)!link("trace", "moved.cct");
    CHECK(!rename("usurper", "trace"));
    work(SEVERAL_CHUNKS);
}

SCENARIO(broken_stderr)
{
    int ends[2];
    CHECK(!pipe(ends) && !close(ends[0]) && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    work(SEVERAL_CHUNKS);
    sigset_t pending;
    CHECK(!sigpending(&pending) && !sigismember(&pending, SIGPIPE));
    puts("done");
}

// A program that closed its standard error opens a data file, which gets that number.
SCENARIO(reuse_stderr)
{
    close(STDERR_FILENO);
    CHECK(open("data", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
    CHECK(write(STDERR_FILENO, "mine", 4) == 4);
    work(SEVERAL_CHUNKS);
}

// Leaves output in stdio's buffer, for exit to write.
SCENARIO(buffered_output)
{
    static char buffer[BUFSIZ];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    work(3);
    puts("the program's last words");
}
