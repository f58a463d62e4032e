// The stand-in libcupti: its one subscription, and the records that it makes of the driver's work.
#include <stdatomic.h>
#include <unistd.h>

#include "recorder/old_glibc.h"
#include "tests/standin/buffers.h"

// Callback ids that this release does not know are refused.
static const uint32_t id_limits[CUPTI_CB_DOMAIN_SIZE] = {
    [CUPTI_CB_DOMAIN_DRIVER_API] = CUPTI_DRIVER_TRACE_CBID_SIZE,
    [CUPTI_CB_DOMAIN_RUNTIME_API] = CUPTI_RUNTIME_TRACE_CBID_SIZE,
    [CUPTI_CB_DOMAIN_RESOURCE] = CUPTI_CBID_RESOURCE_SIZE,
};

static const char *const callback_names[CUPTI_CB_DOMAIN_SIZE][1024] = {
#include CALLBACK_NAMES
};

static struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback;
    void *user;
    atomic_bool enabled[CUPTI_CB_DOMAIN_SIZE][1024];
} subscriber;

static atomic_bool kind_enabled[CUPTI_ACTIVITY_KIND_COUNT], peer_copies_stick;
static CUpti_ActivityThreadIdType thread_id_type;
static unsigned long drop_every;

static void on_call(struct api_call *call)
{
    if (!call->data.functionName)
        call->data.functionName = callback_names[call->domain][call->id];
    if (call->data.callbackSite == CUPTI_API_ENTER)
        call->reported = subscriber.enabled[call->domain][call->id];
    if (call->reported)
        subscriber.callback(subscriber.user, call->domain, call->id, &call->data);
}

static void on_resource(CUpti_CallbackId id, CUcontext context)
{
    if (subscriber.enabled[CUPTI_CB_DOMAIN_RESOURCE][id])
        subscriber.callback(subscriber.user, CUPTI_CB_DOMAIN_RESOURCE, id,
                            &(CUpti_ResourceData){.context = context});
}

static void emit(const void *record, uint64_t finish_ns)
{
    if (kind_enabled[((const CUpti_Activity *)record)->kind])
        buffers_add(record, finish_ns);
}

static uint8_t copy_kind(const struct gpu_work *work)
{
    static const uint8_t kinds[2][2] = {
        {CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
        {CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD},
    };
    return kinds[work->source == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE]
                [work->destination == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE];
}

// The real one keeps a name for good, even when the module that held it is unloaded.
static const char *lasting_name(const char *name)
{
    static struct name {
        struct name *next;
        char *text;
    } * _Atomic names;
    for (const struct name *known = names; known; known = known->next)
        if (strcmp(known->text, name) == 0)
            return known->text;
    struct name *added = malloc(sizeof *added);
    *added = (struct name){names, strdup(name)};
    while (!atomic_compare_exchange_weak(&names, &added->next, added)) {
    }
    return added->text;
}

static void on_work(const struct gpu_work *work)
{
    static _Atomic unsigned long count;
    if (drop_every && ++count % drop_every == 0) {
        buffers_count_drop();
        return;
    }
#define COMMON                                                                              \
    .kind = work->kind, .start = work->start, .end = work->end, .contextId = work->context, \
    .streamId = work->stream->id, .correlationId = work->correlation, .graphId = work->graph
    uint32_t channel = work->stream->id % 8;
    if (work->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
        emit(&(graph_record){COMMON}, work->end);
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        emit(&(copy_record){COMMON, .channelID = channel, .bytes = work->bytes,
                            .copyKind = copy_kind(work), .srcKind = (uint8_t)work->source,
                            .dstKind = (uint8_t)work->destination},
             work->end);
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        emit(&(CUpti_ActivityMemset4){COMMON, .channelID = channel, .bytes = work->bytes,
                                      .memoryKind = (uint16_t)work->destination},
             work->end);
    else
        emit(&(kernel_record){COMMON, .channelID = channel,
                              .name = lasting_name(work->kernel->name), .registersPerThread = 32,
                              .gridX = (int)work->grid[0], .gridY = (int)work->grid[1],
                              .gridZ = (int)work->grid[2], .blockX = (int)work->block[0],
                              .blockY = (int)work->block[1], .blockZ = (int)work->block[2],
                              .dynamicSharedMemory = (int)work->shared_bytes},
             work->end);
}

static void on_device(void)
{
    emit(&(device_record){.kind = CUPTI_ACTIVITY_KIND_DEVICE,
                          .name = lasting_name("Stand-in GPU"),
                          .uuid = {DEVICE_UUID},
                          .globalMemorySize = UINT64_C(64) << 30,
                          .globalMemoryBandwidth = 2000000000, // kB/s
                          .numThreadsPerWarp = 32,
                          .numMemcpyEngines = 3,
                          .numMultiprocessors = MULTIPROCESSORS,
                          .maxWarpsPerMultiprocessor = 64,
                          .maxBlocksPerMultiprocessor = 32,
                          .maxSharedMemoryPerMultiprocessor = 228 << 10,
                          .maxRegistersPerMultiprocessor = 1 << 16,
                          .computeCapabilityMajor = 9,
                          .isCudaVisible = 1},
         0);
}

static void on_context(uint32_t id)
{
    emit(&(context_record){.kind = CUPTI_ACTIVITY_KIND_CONTEXT,
                           .contextId = id,
                           .computeApiKind = CUPTI_ACTIVITY_COMPUTE_API_CUDA,
                           .nullStreamId = LEGACY_STREAM_ID},
         0);
#if CUPTI_API_VERSION >= 130200
    if (getenv("STANDIN_GREEN"))
        emit(&(CUpti_ActivityGreenContext3){CUPTI_ACTIVITY_KIND_GREEN_CONTEXT, .contextId = id + 1,
                                            .parentContextId = id, .numTpcs = 8,
                                            .numMultiprocessors = 16},
             0);
#endif
    uint64_t now = standin_clock(CLOCK_MONOTONIC);
    bool system_ids = thread_id_type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    emit(
        &(overhead_record){.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                           .overheadKind = CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE,
                           .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
                           .objectId.pt = {(uint32_t)getpid(), system_ids ? (uint32_t)gettid() : 1},
                           .start = now - 1000,
                           .end = now},
        now);
}

static void on_stream(uint32_t context, CUstream stream)
{
    CUpti_ActivityStreamFlag flag = stream->flags ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING
                                                  : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT;
    if (stream->id == LEGACY_STREAM_ID)
        flag = CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL;
    emit(&(CUpti_ActivityStream){CUPTI_ACTIVITY_KIND_STREAM, context, stream->id,
                                 (uint32_t)stream->priority, flag, stream->correlation},
         0);
}

static bool is_enabled(CUpti_ActivityKind kind)
{
    return kind_enabled[kind];
}

// The real one does so only at times, and only to a graph with copies.
static bool faults_graphs(void)
{
    return CUPTI_API_VERSION < 130200 &&
           (kind_enabled[CUPTI_ACTIVITY_KIND_MEMCPY2] || peer_copies_stick);
}

static const struct observer observer = {on_call,    on_resource, on_work,    on_device,
                                         on_context, on_stream,   is_enabled, faults_graphs};

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *user)
{
    if (standin_fails(__func__))
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (subscriber.callback || getenv("STANDIN_TAKEN"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    const char *every = getenv("STANDIN_DROP_EVERY");
    drop_every = every ? strtoul(every, NULL, 10) : 0;
    subscriber.callback = callback;
    subscriber.user = user;
    *handle = &subscriber;
    standin_observe(&observer);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (standin_fails(__func__) || handle != &subscriber || domain >= CUPTI_CB_DOMAIN_SIZE ||
        id >= id_limits[domain])
        return CUPTI_ERROR_INVALID_PARAMETER;
    subscriber.enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

long standin_count_kinds(void)
{
    long count = 0;
    for (size_t kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        count += kind_enabled[kind];
    return count;
}

long standin_times_peer_copies(void)
{
    return kind_enabled[CUPTI_ACTIVITY_KIND_MEMCPY2];
}

long standin_count_enabled(void)
{
    long count = standin_count_kinds();
    for (size_t id = 0; id < sizeof *subscriber.enabled / sizeof **subscriber.enabled; id++)
        count += subscriber.enabled[CUPTI_CB_DOMAIN_DRIVER_API][id] +
                 subscriber.enabled[CUPTI_CB_DOMAIN_RUNTIME_API][id];
    return count;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    *name =
        domain < CUPTI_CB_DOMAIN_SIZE && id < id_limits[domain] ? callback_names[domain][id] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

// Any handle but the current context's is its own id.
CUptiResult cuptiGetContextId(CUcontext context, uint32_t *id)
{
    *id = (uint32_t)(uintptr_t)context;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    if (standin_fails(__func__) || kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_NOT_COMPATIBLE;
    if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2 && standin_has_context())
        peer_copies_stick = true;
    kind_enabled[kind] = true;
    standin_observe(&observer);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    if (kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    kind_enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
    CUptiResult result = standin_fails(__func__) ? CUPTI_ERROR_UNKNOWN : cuptiActivityEnable(kind);
    if (!result)
        standin_dump(kind);
    return result;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    bool known =
        attribute <= CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED || CUPTI_API_VERSION > 18;
    return known && size && value && !standin_fails(__func__) ? CUPTI_SUCCESS
                                                              : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    if (standin_fails(__func__))
        return CUPTI_ERROR_NOT_SUPPORTED;
    thread_id_type = type;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id)
{
    if (!context && (uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD)
        return CUPTI_ERROR_INVALID_CONTEXT;
    *id = standin_stream(stream, per_thread)->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    if (standin_fails(__func__))
        return CUPTI_ERROR_UNKNOWN;
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
                : "CUPTI_ERROR_OF_THE_STAND_IN";
    return CUPTI_SUCCESS;
}
