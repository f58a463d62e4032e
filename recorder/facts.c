#include "recorder/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/launcher.h"
#include "recorder/settings.h"
#include "recorder/thread.h"
#include "trace/job.h"

// Named one by one, since other variables may hold secrets.
static const char *const cuda_variables[] = {
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_MAX_COPY_CONNECTIONS",
    "CUDA_MODULE_LOADING",
    "CUDA_MODULE_DATA_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_CACHE_DISABLE",
    "CUDA_CACHE_MAXSIZE",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_SCALE_LAUNCH_QUEUES",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "CUDA_MANAGED_FORCE_DEVICE_ALLOC",
    "CCTRACE_CURE",
};

// What is known of the process, for each window's trace. A slot counts once it has a sequence.
static struct kept_fact {
    atomic_uint sequence;
    char text[PATH_MAX];
} kept[64];
static atomic_uint kept_count, last_sequence;

static void write_fact(uint32_t sequence, const char *text)
{
    thread_record(TRACE_FACT, &(struct trace_fact){.sequence = sequence}, sizeof(struct trace_fact),
                  text);
}

OFF_THE_CALL_PATH void facts_record(const char *key, const char *format, ...)
{
    char text[PATH_MAX];
    int length = snprintf(text, sizeof text, "%s=", key);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, arguments);
    va_end(arguments);
    uint32_t sequence = ++last_sequence, slot = session.has_windows ? kept_count++ : UINT32_MAX;
    if (slot < sizeof kept / sizeof *kept) {
        memcpy(kept[slot].text, text, strlen(text) + 1);
        kept[slot].sequence = sequence;
    }
    write_fact(sequence, text);
}

void facts_record_kept(void)
{
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        if (kept[i].sequence)
            write_fact(kept[i].sequence, kept[i].text);
}

void facts_record_moment(const char *key)
{
    char text[64];
    snprintf(text, sizeof text, "%s=%llu", key, (unsigned long long)clock_now());
    write_fact(++last_sequence, text);
}

static void record_if_set(const char *key, const char *value)
{
    if (value)
        facts_record(key, "%s", value);
}

static void record_command(void)
{
    char command[PATH_MAX];
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t length = read(fd, command, sizeof command);
    close(fd);
    for (ssize_t i = 0; i < length; i++)
        if (!command[i])
            command[i] = ' ';
    if (length > 0)
        facts_record(TRACE_FACT_COMMAND, "%.*s", (int)length - 1, command);
}

void facts_record_process(void)
{
    char host[HOST_NAME_MAX + 1];
    record_if_set(TRACE_FACT_TRACER, CCTRACE_VERSION);
    record_if_set(TRACE_FACT_PROGRAM, program_invocation_name);
    record_if_set(TRACE_FACT_DIRECTORY, settings.directory);
    record_if_set(TRACE_FACT_HOST, gethostname(host, sizeof host) ? NULL : host);
    record_if_set(TRACE_FACT_JOB, launcher_job());
    struct launcher_place place = launcher_place();
    record_if_set(TRACE_FACT_RANK, place.rank);
    record_if_set(TRACE_FACT_RANKS, place.ranks);
    record_if_set(TRACE_FACT_CAPTURE, session.follows_profiler ? "profiler" : NULL);
    record_command();
}

void facts_record_cuda_variables(void)
{
    for (size_t i = 0; i < sizeof cuda_variables / sizeof *cuda_variables; i++) {
        char key[64];
        snprintf(key, sizeof key, TRACE_FACT_ENV "%s", cuda_variables[i]);
        record_if_set(key, secure_getenv(cuda_variables[i]));
    }
}
