#include "tests/standin/device.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ISSUE_LATENCY_NS = 3000,
    COPY_LATENCY_NS = 2000,
    PINNED_BYTES_PER_NS = 50,
    PAGEABLE_BYTES_PER_NS = 10,
    STAGED_UPLOAD_LIMIT = 2 << 20,
};

struct allocation {
    struct allocation *next;
    CUpti_ActivityMemoryKind kind;
    size_t size;
    char *bytes;
};

const struct observer *_Atomic device_observer;
_Thread_local uint32_t device_correlation;
_Atomic uint32_t device_context;
_Atomic unsigned device_flags;

static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUstream_st legacy = {.id = LEGACY_STREAM_ID};
static struct allocation *allocations;
static uint32_t last_stream_id = 12, last_context_id;
static _Atomic uint64_t blocking_busy_until, all_busy_until;
static atomic_bool capture_open, capture_broken;

static uint64_t peek(_Atomic uint64_t *time)
{
    return atomic_load_explicit(time, memory_order_relaxed);
}

static void postpone(_Atomic uint64_t *time, uint64_t until)
{
    uint64_t old = peek(time);
    while (old < until && !atomic_compare_exchange_weak_explicit(
                              time, &old, until, memory_order_relaxed, memory_order_relaxed)) {
    }
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

// While any thread captures in the global mode, waits and allocations spoil its graph.
static bool breaks_capture(void)
{
    if (capture_open)
        capture_broken = true;
    return capture_open;
}

CUcontext device_context_handle(void)
{
    return device_context ? (CUcontext)&legacy : NULL;
}

bool standin_has_context(void)
{
    return device_context;
}

void standin_dump(CUpti_ActivityKind kind)
{
    if (kind == CUPTI_ACTIVITY_KIND_DEVICE && standin_state() == CUDA_SUCCESS)
        device_observer->device();
    if (kind == CUPTI_ACTIVITY_KIND_CONTEXT && device_context)
        device_observer->context(device_context);
    pthread_mutex_lock(&lists_lock);
    if (kind == CUPTI_ACTIVITY_KIND_STREAM && device_context)
        for (CUstream stream = &legacy; stream; stream = stream->next)
            device_observer->stream(device_context, stream);
    pthread_mutex_unlock(&lists_lock);
}

CUresult device_retain(CUcontext *context)
{
    pthread_mutex_lock(&lists_lock);
    bool is_new = !device_context;
    if (is_new)
        device_context = ++last_context_id;
    pthread_mutex_unlock(&lists_lock);
    *context = device_context_handle();
    if (is_new && device_observer) {
        device_observer->context(device_context);
        device_observer->stream(device_context, &legacy);
        device_observer->resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, *context);
    }
    return CUDA_SUCCESS;
}

CUresult device_reset(void)
{
    CUresult result = device_synchronize();
    if (device_observer && device_context)
        device_observer->resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                                  device_context_handle());
    device_context = 0;
    return result;
}

CUresult device_synchronize(void)
{
    return host_wait(peek(&all_busy_until), false);
}

static void announce_stream(CUstream stream)
{
    stream->correlation = device_correlation;
    if (device_observer)
        device_observer->stream(device_context, stream);
}

CUresult stream_create(CUstream *result, unsigned flags, int priority)
{
    if (!result || flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    CUstream stream = *result = calloc(1, sizeof *stream);
    pthread_mutex_lock(&lists_lock);
    *stream = (struct CUstream_st){++last_stream_id, flags, priority, .next = legacy.next};
    legacy.next = stream;
    pthread_mutex_unlock(&lists_lock);
    announce_stream(stream);
    return CUDA_SUCCESS;
}

CUresult stream_destroy(CUstream stream)
{
    pthread_mutex_lock(&lists_lock);
    CUstream *link = &legacy.next;
    while (*link && *link != stream)
        link = &(*link)->next;
    CUstream found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&lists_lock);
    free(found);
    return found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUstream standin_stream(CUstream handle, bool per_thread)
{
    static _Thread_local struct CUstream_st own;
    if (handle == CU_STREAM_LEGACY || (!handle && !per_thread))
        return &legacy;
    if (handle && handle != CU_STREAM_PER_THREAD)
        return handle;
    if (!own.id) {
        pthread_mutex_lock(&lists_lock);
        own.id = ++last_stream_id;
        pthread_mutex_unlock(&lists_lock);
        announce_stream(&own);
    }
    return &own;
}

uint64_t stream_idle_time(CUstream stream)
{
    return peek(stream == &legacy ? &blocking_busy_until : &stream->busy_until);
}

void stream_hold(CUstream stream, uint64_t until)
{
    postpone(&stream->busy_until, until);
    postpone(&all_busy_until, until);
    if (stream->flags != CU_STREAM_NON_BLOCKING)
        postpone(&blocking_busy_until, until);
}

uint64_t stream_submit(CUstream stream, uint64_t duration, struct gpu_work *work)
{
    if (stream->capturing)
        return 0;
    uint64_t start = standin_clock(CLOCK_MONOTONIC) + ISSUE_LATENCY_NS;
    start = later(start, stream_idle_time(stream));
    if (stream->flags != CU_STREAM_NON_BLOCKING)
        start = later(start, peek(&legacy.busy_until));
    stream_hold(stream, start + duration);
    if (work && device_observer) {
        work->stream = stream;
        work->context = device_context;
        work->correlation = device_correlation;
        work->start = start;
        work->end = start + duration;
        device_observer->work(work);
    }
    return start + duration;
}

CUresult stream_begin_capture(CUstream stream)
{
    stream->capturing = true;
    capture_open = true;
    return CUDA_SUCCESS;
}

CUresult stream_end_capture(CUstream stream)
{
    stream->capturing = false;
    capture_open = false;
    return atomic_exchange(&capture_broken, false) ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                                   : CUDA_SUCCESS;
}

CUresult host_wait(uint64_t until, bool sleeping)
{
    if (breaks_capture())
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    sleeping |= (device_flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC;
    struct timespec wake = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
    while (host_poll(until))
        if (sleeping)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    return CUDA_SUCCESS;
}

CUresult host_poll(uint64_t until)
{
    return standin_clock(CLOCK_MONOTONIC) < until ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult memory_allocate(void *result, size_t size, CUpti_ActivityMemoryKind kind)
{
    if (!result)
        return CUDA_ERROR_INVALID_VALUE;
    if (breaks_capture())
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (size >> 36) {
        errno = ENOMEM;
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct allocation *allocation = malloc(sizeof *allocation);
    pthread_mutex_lock(&lists_lock);
    *allocation = (struct allocation){allocations, kind, size, calloc(1, size)};
    allocations = allocation;
    pthread_mutex_unlock(&lists_lock);
    memcpy(result, &allocation->bytes, sizeof allocation->bytes);
    return CUDA_SUCCESS;
}

static struct allocation **find_allocation(const void *address)
{
    struct allocation **link = &allocations;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->bytes >= (*link)->size)
        link = &(*link)->next;
    return link;
}

CUresult memory_free(void *address)
{
    if (!address)
        return CUDA_SUCCESS;
    pthread_mutex_lock(&lists_lock);
    struct allocation **link = find_allocation(address), *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&lists_lock);
    if (!found)
        return CUDA_ERROR_INVALID_VALUE;
    free(found->bytes);
    free(found);
    return device_synchronize();
}

CUpti_ActivityMemoryKind standin_memory_kind(const void *address)
{
    pthread_mutex_lock(&lists_lock);
    const struct allocation *found = *find_allocation(address);
    CUpti_ActivityMemoryKind kind = found ? found->kind : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    pthread_mutex_unlock(&lists_lock);
    return kind;
}

void *memory_start(const void *address)
{
    pthread_mutex_lock(&lists_lock);
    const struct allocation *found = *find_allocation(address);
    void *start = found ? found->bytes : NULL;
    pthread_mutex_unlock(&lists_lock);
    return start;
}

bool memory_is_mapped(const void *address, size_t size)
{
    int saved_errno = errno;
    size_t offset = (uintptr_t)address % (size_t)getpagesize();
    bool mapped =
        address && !syscall(SYS_msync, (uintptr_t)address - offset, offset + size, MS_ASYNC);
    errno = saved_errno;
    return mapped;
}

CUresult memory_copy(void *to, const void *from, size_t size, CUstream stream, bool async)
{
    if (!to || !from)
        return CUDA_ERROR_INVALID_VALUE;
    struct gpu_work work = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                            .bytes = size,
                            .source = standin_memory_kind(from),
                            .destination = standin_memory_kind(to)};
    bool to_pageable = work.destination == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    bool from_pageable = work.source == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    if ((to_pageable && !memory_is_mapped(to, size)) ||
        (from_pageable && !memory_is_mapped(from, size)))
        return CUDA_ERROR_INVALID_VALUE;
    bool on_device =
        work.source == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE && work.destination == work.source;
    size_t rate = to_pageable || from_pageable ? PAGEABLE_BYTES_PER_NS : PINNED_BYTES_PER_NS;
    uint64_t end = stream_submit(stream, COPY_LATENCY_NS + size / rate, &work);
    memmove(to, from, size);
    bool holds = async ? to_pageable || (from_pageable && size > STAGED_UPLOAD_LIMIT) : !on_device;
    return holds ? host_wait(end, false) : CUDA_SUCCESS;
}

CUresult memory_fill(void *to, int value, size_t size, CUstream stream)
{
    struct gpu_work work = {
        .kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = size, .destination = standin_memory_kind(to)};
    stream_submit(stream, COPY_LATENCY_NS, &work);
    memset(to, value, size);
    return CUDA_SUCCESS;
}

bool kernel_parameter(const struct standin_kernel *kernel, size_t index, size_t *offset,
                      size_t *size)
{
    const size_t most = sizeof kernel->parameter_sizes / sizeof *kernel->parameter_sizes;
    for (size_t i = 0, end = 0; i < most && kernel->parameter_sizes[i]; i++) {
        *size = kernel->parameter_sizes[i];
        size_t alignment = *size < 8 ? *size : 8;
        *offset = (end + alignment - 1) / alignment * alignment;
        end = *offset + *size;
        if (i == index)
            return true;
    }
    return false;
}
