#include "recorder/ranges.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "recorder/call_path.h"
#include "recorder/clock.h"
#include "recorder/intern.h"
#include "recorder/thread.h"

enum {
    MOST_HELD = 256,
    LONGEST_HELD_NAME = 256
};

static struct held_range {
    struct trace_range record;
    const char *domain;
    char name[LONGEST_HELD_NAME];
} held[MOST_HELD];
static size_t held_count;
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;

static void write_range(enum trace_kind kind, struct trace_range record, const char *domain,
                        const char *name)
{
    record.domain = intern_string(domain);
    record.name = intern_string(name);
    thread_record(kind, &record, sizeof record, NULL);
}

static bool is_holding(void)
{
    return session.state < SESSION_RECORDING || session.paused;
}

// A range that opens and closes while nothing is recorded holds no recorded work.
static bool forget(const struct trace_range *end, const char *domain)
{
    for (size_t i = held_count; i-- > 0;) {
        const struct trace_range *begin = &held[i].record;
        if (begin->range == end->range &&
            (end->range || (begin->thread == end->thread && held[i].domain == domain))) {
            memmove(&held[i], &held[i + 1], (--held_count - i) * sizeof *held);
            return true;
        }
    }
    return false;
}

// False if the record is to be written after all, as is the end of a range that was.
static bool hold(enum trace_kind kind, const struct trace_range *record, const char *domain,
                 const char *name)
{
    pthread_mutex_lock(&held_lock);
    bool taken = is_holding() && (kind == TRACE_RANGE_BEGIN || forget(record, domain));
    if (taken && kind == TRACE_RANGE_BEGIN && held_count < MOST_HELD) {
        held[held_count] = (struct held_range){*record, domain};
        snprintf(held[held_count++].name, LONGEST_HELD_NAME, "%s", name);
    }
    pthread_mutex_unlock(&held_lock);
    return taken;
}

static void note(enum trace_kind kind, const char *domain, uint64_t range, const char *name)
{
    struct thread *thread = session.state == SESSION_OVER ? NULL : thread_current();
    if (!thread)
        return;
    struct trace_range record = {
        .thread = thread->identity.thread, .time_ns = clock_now(), .range = range};
    if ((is_holding() && hold(kind, &record, domain, name)) || !session_is_recording())
        return;
    if (!thread->in_call)
        thread_mark_time(thread, record.time_ns);
    write_range(kind, record, domain, name);
}

void ranges_begin(const char *domain, uint64_t range, const char *name)
{
    note(TRACE_RANGE_BEGIN, domain, range, name ? name : "");
}

void ranges_end(const char *domain, uint64_t range)
{
    note(TRACE_RANGE_END, domain, range, NULL);
}

void ranges_name_stream(const void *handle, const char *name)
{
    struct thread *thread = session_is_recording() ? thread_current() : NULL;
    if (thread && name)
        write_range(TRACE_STREAM_NAME,
                    (struct trace_range){.thread = thread->identity.thread,
                                         .time_ns = clock_now(),
                                         .range = (uintptr_t)handle},
                    NULL, name);
}

OFF_THE_CALL_PATH void ranges_record_held(void)
{
    if (is_holding())
        return;
    pthread_mutex_lock(&held_lock);
    for (size_t i = 0; i < held_count; i++)
        write_range(TRACE_RANGE_BEGIN, held[i].record, held[i].domain, held[i].name);
    held_count = 0;
    pthread_mutex_unlock(&held_lock);
}

void ranges_reset_in_child(void)
{
    held_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    held_count = 0;
}
