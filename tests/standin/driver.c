// The entry points of the stand-in libcuda.so.1.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/standin/device.h"

static _Atomic CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static _Thread_local unsigned call_depth;
static _Thread_local bool in_callback, in_injection;

CUresult standin_state(void)
{
    // A call from a callback may hang the real driver.
    if (in_callback) {
        fputs("stand-in: a CUPTI callback called the driver\n", stderr);
        abort();
    }
    return state;
}

bool standin_is_shut_down(void)
{
    return state == CUDA_ERROR_DEINITIALIZED;
}

void standin_observe(const struct observer *observer)
{
    device_observer = observer;
}

static void report(struct api_call *call, CUpti_ApiCallbackSite site)
{
    call->data.callbackSite = site;
    call->data.context = device_context_handle();
    call->data.contextUid = device_context;
    call->data.correlationId = device_correlation;
    call->data.correlationData = &call->correlation_data;
    bool was_in_callback = in_callback;
    in_callback = true;
    if (device_observer)
        device_observer->call(call);
    in_callback = was_in_callback;
}

void standin_enter(struct api_call *call)
{
    static _Atomic uint32_t last_correlation;
    if (!call_depth++)
        device_correlation =
            atomic_fetch_add_explicit(&last_correlation, 1, memory_order_relaxed) + 1;
    report(call, CUPTI_API_ENTER);
}

void standin_leave(struct api_call *call)
{
    report(call, CUPTI_API_EXIT);
    call_depth--;
}

static void shut_down(void)
{
    state = CUDA_ERROR_DEINITIALIZED;
}

static void forget_in_child(void)
{
    state = CUDA_ERROR_NOT_INITIALIZED;
}

static void initialize(void)
{
    if (standin_fails("cuInit")) {
        state = CUDA_ERROR_NO_DEVICE;
        return;
    }
    atexit(shut_down);
    pthread_atfork(NULL, NULL, forget_in_child);
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*inject)(void) = tool ? (int (*)(void))dlsym(tool, "InitializeInjection") : NULL;
    in_injection = true;
    if (inject)
        inject();
    in_injection = false;
    state = CUDA_SUCCESS;
    if (device_observer) {
        device_observer->device();
        device_observer->resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL);
    }
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!in_injection)
        pthread_once(&once, initialize);
    return flags ? CUDA_ERROR_INVALID_VALUE : standin_state();
}

CUresult cuDriverGetVersion(int *version)
{
    *version = getenv("STANDIN_DRIVER_12") ? 12090 : CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = device_context_handle();
    return standin_state();
}

CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return standin_state();
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return ordinal ? CUDA_ERROR_INVALID_DEVICE : standin_state();
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    *value = attribute == CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK ? 1024 : 0;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = getenv("STANDIN_VOLTA") ? 7 : 9;
    return cuDeviceGet(&device, device);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    *uuid = (CUuuid){DEVICE_UUID};
    return cuDeviceGet(&device, device);
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device)
{
    snprintf(id, (size_t)size, "FFFF:FF:1F.7");
    return cuDeviceGet(&device, device);
}

// Like the real driver, it reads each of them.
static bool take_arguments(const struct standin_kernel *kernel, void **arguments, void **extra)
{
    size_t offset, size;
    for (size_t i = 0; !extra && kernel_parameter(kernel, i, &offset, &size); i++) {
        if (!arguments || !memory_is_mapped(&arguments[i], sizeof *arguments) ||
            !memory_is_mapped(arguments[i], size))
            return false;
        (void)*(volatile char *)arguments[i];
    }
    return !extra || memory_is_mapped(extra, sizeof *extra);
}

static CUresult launch(CUfunction function, const unsigned grid[3], const unsigned block[3],
                       unsigned shared_bytes, CUstream stream, void **arguments, void **extra)
{
    if (!function || !grid[0] || !block[0] ||
        !take_arguments((const void *)function, arguments, extra))
        return CUDA_ERROR_INVALID_VALUE;
    struct gpu_work work = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                            .kernel = (const struct standin_kernel *)function,
                            .grid = grid,
                            .block = block,
                            .shared_bytes = shared_bytes};
    stream_submit(stream, work.kernel->duration_ns, &work);
    return CUDA_SUCCESS;
}

static CUresult create_event(CUevent *event, unsigned flags)
{
    *event = calloc(1, sizeof **event);
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

#define SUCCEED(effect) ((void)(effect), CUDA_SUCCESS)
#define HOST(pointer) ((void *)(uintptr_t)(pointer))
#define STREAM(handle) standin_stream(handle, per_thread)

#define DEFINE(name, is_per_thread, parameters, params, body)                                   \
    CUresult name parameters;                                                                   \
    CUresult name parameters                                                                    \
    {                                                                                           \
        const bool per_thread __attribute__((unused)) = is_per_thread;                          \
        CUresult result = standin_state();                                                      \
        struct api_call call = {                                                                \
            CUPTI_CB_DOMAIN_DRIVER_API,                                                         \
            CUPTI_DRIVER_TRACE_CBID_##name,                                                     \
            {.functionName = #name, .functionParams = params, .functionReturnValue = &result}}; \
        standin_enter(&call);                                                                   \
        result = result ? result : (body);                                                      \
        standin_leave(&call);                                                                   \
        return result;                                                                          \
    }
#define ENTRY(name, parameters, arguments, body) \
    DEFINE(name, false, parameters, (&(name##_params){UNPACK arguments}), body)
#define TWINS(name, suffix, parameters, arguments, body) \
    ENTRY(name, parameters, arguments, body)             \
    DEFINE(name##suffix, true, parameters, (&(name##suffix##_params){UNPACK arguments}), body)

// clang-format off
TWINS(cuLaunchKernel, _ptsz,
      (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
       unsigned shared, CUstream s, void **arguments, void **extra),
      (f, gx, gy, gz, bx, by, bz, shared, s, arguments, extra),
      launch(f, (unsigned[]){gx, gy, gz}, (unsigned[]){bx, by, bz}, shared, STREAM(s),
             arguments, extra))

TWINS(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void *from, size_t n), (to, from, n),
      memory_copy(HOST(to), from, n, STREAM(NULL), false))
TWINS(cuMemcpyDtoH_v2, _ptds, (void *to, CUdeviceptr from, size_t n), (to, from, n),
      memory_copy(to, HOST(from), n, STREAM(NULL), false))
TWINS(cuMemcpyDtoD_v2, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t n), (to, from, n),
      memory_copy(HOST(to), HOST(from), n, STREAM(NULL), false))
TWINS(cuMemcpyHtoDAsync_v2, _ptsz, (CUdeviceptr to, const void *from, size_t n, CUstream s),
      (to, from, n, s), memory_copy(HOST(to), from, n, STREAM(s), true))
TWINS(cuMemcpyDtoHAsync_v2, _ptsz, (void *to, CUdeviceptr from, size_t n, CUstream s),
      (to, from, n, s), memory_copy(to, HOST(from), n, STREAM(s), true))
TWINS(cuMemcpyDtoDAsync_v2, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s),
      (to, from, n, s), memory_copy(HOST(to), HOST(from), n, STREAM(s), true))
TWINS(cuMemcpy, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t n), (to, from, n),
      memory_copy(HOST(to), HOST(from), n, STREAM(NULL), false))
TWINS(cuMemsetD8Async, _ptsz, (CUdeviceptr to, unsigned char value, size_t n, CUstream s),
      (to, value, n, s), memory_fill(HOST(to), value, n, STREAM(s)))

ENTRY(cuStreamCreate, (CUstream *s, unsigned flags), (s, flags), stream_create(s, flags, 0))
ENTRY(cuStreamCreateWithPriority, (CUstream *s, unsigned flags, int priority), (s, flags, priority),
      stream_create(s, flags, priority))
ENTRY(cuStreamDestroy_v2, (CUstream s), (s), stream_destroy(s))
TWINS(cuStreamSynchronize, _ptsz, (CUstream s), (s), host_wait(stream_idle_time(STREAM(s)), false))
TWINS(cuStreamQuery, _ptsz, (CUstream s), (s), host_poll(stream_idle_time(STREAM(s))))
TWINS(cuStreamWaitEvent, _ptsz, (CUstream s, CUevent e, unsigned flags), (s, e, flags),
      SUCCEED(stream_hold(STREAM(s), e->time)))
TWINS(cuStreamBeginCapture_v2, _ptsz, (CUstream s, CUstreamCaptureMode mode), (s, mode),
      stream_begin_capture(STREAM(s)))
TWINS(cuStreamEndCapture, _ptsz, (CUstream s, CUgraph *graph), (s, graph),
      (*graph = NULL, stream_end_capture(STREAM(s))))
ENTRY(cuGraphInstantiateWithFlags, (CUgraphExec *made, CUgraph graph, unsigned long long flags),
      (made, graph, flags), graph_instantiate(made, (void *)graph))
TWINS(cuGraphLaunch, _ptsz, (CUgraphExec graph, CUstream s), (graph, s),
      graph_launch(graph, STREAM(s)))

ENTRY(cuEventCreate, (CUevent *e, unsigned flags), (e, flags), create_event(e, flags))
ENTRY(cuEventDestroy_v2, (CUevent e), (e), SUCCEED(free(e)))
TWINS(cuEventRecord, _ptsz, (CUevent e, CUstream s), (e, s),
      SUCCEED(e->time = stream_submit(STREAM(s), 0, NULL)))
ENTRY(cuEventSynchronize, (CUevent e), (e), host_wait(e->time, e->flags & CU_EVENT_BLOCKING_SYNC))
ENTRY(cuEventQuery, (CUevent e), (e), host_poll(e->time))

ENTRY(cuMemAlloc_v2, (CUdeviceptr *p, size_t n), (p, n),
      memory_allocate(p, n, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE))
ENTRY(cuMemHostAlloc, (void **p, size_t n, unsigned flags), (p, n, flags),
      memory_allocate(p, n, CUPTI_ACTIVITY_MEMORY_KIND_PINNED))
ENTRY(cuMemAllocManaged, (CUdeviceptr *p, size_t n, unsigned flags), (p, n, flags),
      memory_allocate(p, n, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED))
ENTRY(cuMemFree_v2, (CUdeviceptr p), (p), memory_free(HOST(p)))
ENTRY(cuMemFreeHost, (void *p), (p), memory_free(p))

ENTRY(cuDevicePrimaryCtxRetain, (CUcontext *c, CUdevice d), (c, d), device_retain(c))
ENTRY(cuDevicePrimaryCtxReset_v2, (CUdevice d), (d), device_reset())
ENTRY(cuDevicePrimaryCtxSetFlags_v2, (CUdevice d, unsigned flags), (d, flags),
      SUCCEED(device_flags = flags))
DEFINE(cuCtxSynchronize, false, (void), NULL, device_synchronize())
ENTRY(cuCtxSynchronize_v2, (CUcontext c), (c), device_synchronize())
ENTRY(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value), device_synchronize())
DEFINE(cuProfilerStart, false, (void), NULL, CUDA_SUCCESS)
DEFINE(cuProfilerStop, false, (void), NULL, CUDA_SUCCESS)
// clang-format on
