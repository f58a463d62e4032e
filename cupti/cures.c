// Cures act after the program's own call has returned in the driver, so that theirs is the last
// word.
#include "cupti/cures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cupti/api.h"
#include "cupti/driver.h"
#include "recorder/call_path.h"
#include "recorder/facts.h"
#include "recorder/message.h"
#include "recorder/thread.h"
#include "trace/cures.h"

enum cure {
    SLEEPING_WAITS,
    KEEP_POOL,
    CURE_LIMIT
};

static const char *const cure_names[CURE_LIMIT] = {
    [SLEEPING_WAITS] = CURE_SLEEPING_WAITS, [KEEP_POOL] = CURE_KEEP_POOL};

static struct {
    const char *name; // as it was asked for
    bool chosen;
    atomic_bool failed;
} cures[CURE_LIMIT];

static bool any_chosen;

#define FUNCTIONS(X)                     \
    X(cuThreadExchangeStreamCaptureMode) \
    X(cuDevicePrimaryCtxGetState)        \
    X(cuDevicePrimaryCtxSetFlags_v2)     \
    X(cuCtxGetFlags)                     \
    X(cuCtxSetFlags)                     \
    X(cuStreamIsCapturing)               \
    X(cuPointerGetAttribute)             \
    X(cuMemPoolGetAttribute)             \
    X(cuMemPoolSetAttribute)

static struct {
#define X(name) __typeof__ (&(name))(name);
    FUNCTIONS(X)
#undef X
} driver;

// True only the first time, when it is to be told.
static bool note_failure(enum cure cure)
{
    if (atomic_exchange(&cures[cure].failed, true))
        return false;
    // A fact replaces its earlier value, so each names them all.
    char list[sizeof "," CURE_SLEEPING_WAITS "," CURE_KEEP_POOL] = "";
    for (size_t i = 0, used = 0; i < CURE_LIMIT; i++)
        if (cures[i].failed)
            used += (size_t)snprintf(list + used, sizeof list - used, ",%s", cures[i].name);
    facts_record(CURE_FACT_FAILED, "%s", list + 1);
    return true;
}

static bool succeeded(enum cure cure, const char *function, CUresult result)
{
    if (result != CUDA_SUCCESS && note_failure(cure))
        message("the cure %s could not be applied: %s gave CUDA error %d", cures[cure].name,
                function, (int)result);
    return result == CUDA_SUCCESS;
}

#define CALL(cure, function, ...) \
    succeeded(cure, #function,    \
              driver.function ? driver.function(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED)

static bool is_blocking(unsigned flags)
{
    return (flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC;
}

// CU_CTX_MAP_HOST is always in force, and is reported although it cannot be set.
static unsigned made_blocking(unsigned flags)
{
    return (flags & ~(unsigned)(CU_CTX_SCHED_MASK | CU_CTX_MAP_HOST)) | CU_CTX_SCHED_BLOCKING_SYNC;
}

static void block_on_device(CUdevice device)
{
    unsigned flags = 0;
    int active;
    if (CALL(SLEEPING_WAITS, cuDevicePrimaryCtxGetState, device, &flags, &active) &&
        !is_blocking(flags))
        CALL(SLEEPING_WAITS, cuDevicePrimaryCtxSetFlags_v2, device, made_blocking(flags));
}

static void after_retain(const void *parameters)
{
    block_on_device(((const cuDevicePrimaryCtxRetain_params *)parameters)->dev);
}

static void after_device_flags(const void *parameters)
{
    block_on_device(((const cuDevicePrimaryCtxSetFlags_v2_params *)parameters)->dev);
}

// A context that was just created is the current one.
static void after_context_flags(const void *unused)
{
    (void)unused;
    unsigned flags = 0;
    if (CALL(SLEEPING_WAITS, cuCtxGetFlags, &flags) && !is_blocking(flags))
        CALL(SLEEPING_WAITS, cuCtxSetFlags, made_blocking(flags));
}

// Checked each time: the program may lower the threshold again, or reuse a destroyed pool's handle.
static void keep_pool(CUmemoryPool pool)
{
    cuuint64_t threshold = 0, all = UINT64_MAX;
    if (CALL(KEEP_POOL, cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
             &threshold) &&
        threshold != all)
        CALL(KEEP_POOL, cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &all);
}

// A captured allocation belongs to its graph, and comes from no pool.
static void keep_pool_of(CUdeviceptr address, CUstream stream)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUmemoryPool pool = NULL;
    if (address && CALL(KEEP_POOL, cuStreamIsCapturing, stream, &capture) &&
        capture == CU_STREAM_CAPTURE_STATUS_NONE &&
        CALL(KEEP_POOL, cuPointerGetAttribute, &pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address))
        keep_pool(pool);
}

static void after_allocation(const void *parameters)
{
    const cuMemAllocAsync_params *call = parameters;
    keep_pool_of(*call->dptr, call->hStream);
}

static void after_per_thread_allocation(const void *parameters)
{
    const cuMemAllocAsync_ptsz_params *call = parameters;
    keep_pool_of(*call->dptr, call->hStream ? call->hStream : CU_STREAM_PER_THREAD);
}

static void after_pool_allocation(const void *parameters)
{
    keep_pool(((const cuMemAllocFromPoolAsync_params *)parameters)->pool);
}

#define ID(function) CUPTI_DRIVER_TRACE_CBID_##function
static const struct hook {
    enum cure cure;
    CUpti_CallbackId id;
    void (*act)(const void *parameters);
    bool optional; // an older CUPTI may not know it
} hooks[] = {
    {SLEEPING_WAITS, ID(cuDevicePrimaryCtxRetain), after_retain},
    {SLEEPING_WAITS, ID(cuDevicePrimaryCtxSetFlags), after_device_flags},
    {SLEEPING_WAITS, ID(cuDevicePrimaryCtxSetFlags_v2), after_device_flags},
    {SLEEPING_WAITS, ID(cuCtxCreate_v2), after_context_flags},
    {SLEEPING_WAITS, ID(cuCtxCreate_v3), after_context_flags},
    {SLEEPING_WAITS, ID(cuCtxCreate_v4), after_context_flags, .optional = true},
    {SLEEPING_WAITS, ID(cuCtxSetFlags), after_context_flags, .optional = true},
    {KEEP_POOL, ID(cuMemAllocAsync), after_allocation},
    {KEEP_POOL, ID(cuMemAllocAsync_ptsz), after_per_thread_allocation},
    {KEEP_POOL, ID(cuMemAllocFromPoolAsync), after_pool_allocation},
    {KEEP_POOL, ID(cuMemAllocFromPoolAsync_ptsz), after_pool_allocation},
};
#define HOOKS_END (hooks + sizeof hooks / sizeof *hooks)

static void choose(const char *name, size_t length)
{
    for (enum cure cure = 0; cure < CURE_LIMIT; cure++) {
        const char *match = cure_match(cure_names[cure], name, length);
        if (match) {
            cures[cure].name = match;
            any_chosen = cures[cure].chosen = true;
            return;
        }
    }
    message("%.*s was not applied: " CURE_VARIABLE " takes only " CURE_SLEEPING_WAITS
            " and " CURE_KEEP_POOL "; see cctrace(1)",
            (int)length, name);
}

bool cures_prepare(bool late)
{
    const char *list = secure_getenv(CURE_VARIABLE);
    while (list && *(list += strspn(list, CURE_SEPARATORS))) {
        size_t length = strcspn(list, CURE_SEPARATORS);
        choose(list, length);
        list += length;
    }
    if (!any_chosen)
        return false;
#define X(name) driver.name = DRIVER(name);
    FUNCTIONS(X)
#undef X
    if (late && cures[SLEEPING_WAITS].chosen)
        message(
            "the cure " CURE_SLEEPING_WAITS
            " misses the contexts made before the tracer was loaded; set CUDA_INJECTION64_PATH to it");
    return true;
}

void cures_enable(CUpti_SubscriberHandle subscriber)
{
    for (const struct hook *hook = hooks; hook < HOOKS_END; hook++) {
        if (!cures[hook->cure].chosen)
            continue;
        bool enabled = subscriber && cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                                          hook->id) == CUPTI_SUCCESS;
        if (!enabled && !hook->optional && note_failure(hook->cure))
            message(
                "the cure %s could not be applied: CUPTI is missing, turned off or held by another tool; see `cctrace doctor`",
                cures[hook->cure].name);
    }
}

bool cures_need(uint32_t id)
{
    for (const struct hook *hook = hooks; hook < HOOKS_END; hook++)
        if (hook->id == id && cures[hook->cure].chosen)
            return true;
    return false;
}

// In the relaxed mode, no call of this thread's can spoil a stream capture that is under way.
OFF_THE_CALL_PATH static void apply(const struct hook *hook, const void *parameters)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!CALL(hook->cure, cuThreadExchangeStreamCaptureMode, &mode))
        return;
    hook->act(parameters);
    CALL(hook->cure, cuThreadExchangeStreamCaptureMode, &mode);
}

void cures_after_call(uint32_t id, const void *callback_data)
{
    static _Thread_local __attribute__((tls_model("initial-exec"))) bool applying;
    if (!any_chosen)
        return;
    const CUpti_CallbackData *data = callback_data;
    const struct hook *hook = hooks;
    while (hook < HOOKS_END && hook->id != id)
        hook++;
    if (hook == HOOKS_END || !cures[hook->cure].chosen || applying ||
        *(const CUresult *)data->functionReturnValue != CUDA_SUCCESS)
        return;
    struct thread *thread = thread_self;
    bool was_busy = thread && thread->busy;
    applying = true;
    if (thread)
        thread->busy = true;
    apply(hook, data->functionParams);
    if (thread)
        thread->busy = was_busy;
    applying = false;
}
