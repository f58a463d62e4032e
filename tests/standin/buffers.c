#include "tests/standin/buffers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#define TIMED(type)                         \
    {                                       \
        sizeof(type), offsetof(type, start) \
    }

static const struct layout {
    size_t size, times; // a start and an end
} layouts[CUPTI_ACTIVITY_KIND_COUNT] = {
    [CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = TIMED(kernel_record),
    [CUPTI_ACTIVITY_KIND_GRAPH_TRACE] = TIMED(graph_record),
    [CUPTI_ACTIVITY_KIND_MEMCPY] = TIMED(copy_record),
    [CUPTI_ACTIVITY_KIND_MEMSET] = TIMED(CUpti_ActivityMemset4),
    [CUPTI_ACTIVITY_KIND_OVERHEAD] = TIMED(overhead_record),
    [CUPTI_ACTIVITY_KIND_STREAM] = {sizeof(CUpti_ActivityStream)},
    [CUPTI_ACTIVITY_KIND_CONTEXT] = {sizeof(context_record)},
    [CUPTI_ACTIVITY_KIND_DEVICE] = {sizeof(device_record)},
#if CUPTI_API_VERSION >= 130200
    [CUPTI_ACTIVITY_KIND_GREEN_CONTEXT] = {sizeof(CUpti_ActivityGreenContext3)},
#endif
};

struct buffer {
    struct buffer *next;
    uint8_t *bytes;
    size_t size, used, records, most_records;
    uint64_t finish_ns;
};

// Threads beyond this many share.
static struct slot {
    pthread_mutex_t lock;
    struct buffer *open;
} slots[64];

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc client_clock;
static _Atomic size_t dropped;
static pid_t owner;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_grew = PTHREAD_COND_INITIALIZER;
static struct buffer *queue;
static atomic_int queue_length; // relaxed, so that it hides no race from the sanitizer
static bool worker_is_wanted, keeps_up;
static pthread_rwlock_t delivery_lock = PTHREAD_RWLOCK_INITIALIZER; // a flush awaits the worker

// As in the real one, only a full buffer wakes the worker. One that a flush closed, and could not
// return, waits for that or for the next flush.
static void retire(struct slot *slot, bool full)
{
    if (!slot->open)
        return;
    pthread_mutex_lock(&queue_lock);
    slot->open->next = queue;
    queue = slot->open;
    atomic_fetch_add_explicit(&queue_length, 1, memory_order_relaxed);
    worker_is_wanted |= full;
    pthread_cond_signal(&queue_grew);
    pthread_mutex_unlock(&queue_lock);
    slot->open = NULL;
}

void buffers_count_drop(void)
{
    dropped++;
}

// On a few cores, many threads would leave the worker too little time.
static void let_worker_catch_up(void)
{
    enum {
        LONGEST_QUEUE = 128
    };
    while (keeps_up && atomic_load_explicit(&queue_length, memory_order_relaxed) > LONGEST_QUEUE)
        usleep(10000);
}

void buffers_add(const void *record, uint64_t finish_ns)
{
    static atomic_uint slots_taken;
    static _Thread_local struct slot *slot;
    if (!request)
        return;
    if (!slot)
        slot = &slots[slots_taken++ % (sizeof slots / sizeof *slots)];
    let_worker_catch_up();
    size_t size = layouts[((const CUpti_Activity *)record)->kind].size;
    pthread_mutex_lock(&slot->lock);
    if (slot->open && (slot->open->used + size > slot->open->size ||
                       slot->open->records == slot->open->most_records))
        retire(slot, true);
    if (!slot->open) {
        slot->open = calloc(1, sizeof *slot->open);
        request(&slot->open->bytes, &slot->open->size, &slot->open->most_records);
        if (!slot->open->bytes && CUPTI_API_VERSION >= 27) {
            free(slot->open);
            slot->open = NULL;
            dropped++;
            pthread_mutex_unlock(&slot->lock);
            return;
        }
        // Before 12.9 the real one may crash here too.
        if (!slot->open->bytes || slot->open->size < size || (uintptr_t)slot->open->bytes % 8)
            abort();
    }
    struct buffer *buffer = slot->open;
    memcpy(buffer->bytes + buffer->used, record, size);
    buffer->used += size;
    buffer->records++;
    if (finish_ns > buffer->finish_ns)
        buffer->finish_ns = finish_ns;
    pthread_mutex_unlock(&slot->lock);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + layouts[(*record)->kind].size : buffer;
    if (next >= buffer + size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

// A client's clock that reads between two readings of ours is the same clock.
static uint64_t clock_offset(void)
{
    uint64_t before = standin_clock(CLOCK_MONOTONIC);
    uint64_t theirs = client_clock ? client_clock() : standin_clock(CLOCK_REALTIME);
    return theirs >= before && theirs <= standin_clock(CLOCK_MONOTONIC) ? 0 : theirs - before;
}

static void hand_over(struct buffer *buffer, uint64_t now)
{
    uint64_t offset = clock_offset(), times[2];
    CUpti_Activity *record = NULL;
    while (!cuptiActivityGetNextRecord(buffer->bytes, buffer->used, &record)) {
        char *field = (char *)record + layouts[record->kind].times;
        if (field == (char *)record)
            continue;
        memcpy(times, field, sizeof times);
        bool finished = times[1] <= now;
        for (int i = 0; i < 2; i++)
            times[i] = finished ? times[i] + offset : 0;
        memcpy(field, times, sizeof times);
    }
    if (getenv("STANDIN_SLOW"))
        usleep(500000);
    static atomic_bool has_returned_one;
    bool looks_back = !atomic_exchange(&has_returned_one, true) && getenv("STANDIN_LOOKS_BACK");
    uint8_t start[16];
    memcpy(start, buffer->bytes, sizeof start);
    complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
    if (looks_back && memcmp(start, buffer->bytes, sizeof start) != 0)
        abort();
    free(buffer);
}

// A buffer with an unfinished record stays in the queue unless it is forced out.
static void deliver(bool forced)
{
    for (;;) {
        pthread_mutex_lock(&queue_lock);
        uint64_t now = standin_clock(CLOCK_MONOTONIC);
        struct buffer **link = &queue;
        while (*link && !forced && (*link)->finish_ns > now)
            link = &(*link)->next;
        struct buffer *buffer = *link;
        if (buffer)
            *link = buffer->next;
        pthread_mutex_unlock(&queue_lock);
        if (!buffer)
            return;
        hand_over(buffer, now);
        atomic_fetch_sub_explicit(&queue_length, 1, memory_order_relaxed);
    }
}

// It inherits the signal mask of whoever started it.
static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "stand-in-cupti");
    for (;;) {
        pthread_mutex_lock(&queue_lock);
        while (!worker_is_wanted)
            pthread_cond_wait(&queue_grew, &queue_lock);
        worker_is_wanted = false;
        pthread_mutex_unlock(&queue_lock);
        pthread_rwlock_rdlock(&delivery_lock);
        deliver(false);
        pthread_rwlock_unlock(&delivery_lock);
        usleep(2000);
    }
    return unused;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    if (standin_fails(__func__))
        return CUPTI_ERROR_UNKNOWN;
    keeps_up = getenv("STANDIN_KEEPS_UP");
    request = on_request;
    complete = on_complete;
    pthread_t worker;
    if (!owner && !pthread_create(&worker, NULL, work, NULL))
        pthread_detach(worker);
    owner = getpid();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    if (standin_fails(__func__))
        return CUPTI_ERROR_UNKNOWN;
    client_clock = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    if (standin_fails(__func__) || !owner)
        return CUPTI_ERROR_UNKNOWN;
    // The real one hangs in a child, and has nothing to read once the driver is gone.
    if (getpid() != owner || standin_is_shut_down()) {
        fputs("stand-in: CUPTI was flushed in a forked child or after shut-down\n", stderr);
        abort();
    }
    while (flags && getenv("STANDIN_HANG"))
        pause();
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        pthread_mutex_lock(&slots[i].lock);
        retire(&slots[i], false);
        pthread_mutex_unlock(&slots[i].lock);
    }
    deliver(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_rwlock_wrlock(&delivery_lock);
    pthread_rwlock_unlock(&delivery_lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    *count = context || stream ? 0 : atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}
