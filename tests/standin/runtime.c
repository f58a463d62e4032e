// The stand-in libcudart. Like the real one it loads the driver on first use and links nothing.
#include <cudaProfiler.h>
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/standin/link.h"

static void *driver;
static atomic_bool has_context;
static _Thread_local cudaError_t last_error;

static void *driver_function(void *_Atomic *cache, const char *name)
{
    void *function = atomic_load_explicit(cache, memory_order_relaxed);
    if (!function)
        atomic_store_explicit(cache, function = dlsym(driver, name), memory_order_relaxed);
    return function;
}

#define LOOK_UP(name, symbol)                                \
    ({                                                       \
        static void *_Atomic cache;                          \
        (__typeof__(name) *)driver_function(&cache, symbol); \
    })
#define DRIVER(name) LOOK_UP(name, #name)
#define TWIN(name, suffix) (per_thread ? LOOK_UP(name, #name #suffix) : LOOK_UP(name, #name))
#define DEVICE(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

static void load_driver(void)
{
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver)
        DRIVER(cuInit)(0);
}

static bool has_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return driver;
}

static CUresult ensure_context(void)
{
    CUcontext context;
    CUresult result =
        has_context ? DRIVER(standin_state)() : DRIVER(cuDevicePrimaryCtxRetain)(&context, 0);
    if (!has_context && !result)
        has_context = true;
    return result;
}

static CUresult copy(void *to, const void *from, size_t size, const cudaStream_t *stream,
                     bool per_thread)
{
    bool to_device = DRIVER(standin_memory_kind)(to) == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    bool from_device = DRIVER(standin_memory_kind)(from) == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    if (!to_device)
        return stream ? TWIN(cuMemcpyDtoHAsync_v2, _ptsz)(to, DEVICE(from), size, *stream)
                      : TWIN(cuMemcpyDtoH_v2, _ptds)(to, DEVICE(from), size);
    if (!from_device)
        return stream ? TWIN(cuMemcpyHtoDAsync_v2, _ptsz)(DEVICE(to), from, size, *stream)
                      : TWIN(cuMemcpyHtoD_v2, _ptds)(DEVICE(to), from, size);
    return stream ? TWIN(cuMemcpyDtoDAsync_v2, _ptsz)(DEVICE(to), DEVICE(from), size, *stream)
                  : TWIN(cuMemcpyDtoD_v2, _ptds)(DEVICE(to), DEVICE(from), size);
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = STANDIN_RUNTIME * 1000;
    return cudaSuccess;
}

// The two APIs number the errors used here alike.
#define DEFINE(name, id, is_per_thread, parameters, params, body)                               \
    cudaError_t name parameters;                                                                \
    cudaError_t name parameters                                                                 \
    {                                                                                           \
        const bool per_thread __attribute__((unused)) = is_per_thread;                          \
        if (!has_driver())                                                                      \
            return last_error = cudaErrorInsufficientDriver;                                    \
        cudaError_t result = cudaSuccess;                                                       \
        struct api_call call = {                                                                \
            CUPTI_CB_DOMAIN_RUNTIME_API,                                                        \
            CUPTI_RUNTIME_TRACE_CBID_##id,                                                      \
            {.functionName = #name, .functionParams = params, .functionReturnValue = &result}}; \
        DRIVER(standin_enter)(&call);                                                           \
        result = (cudaError_t)ensure_context();                                                 \
        result = result ? result : (cudaError_t)(body);                                         \
        DRIVER(standin_leave)(&call);                                                           \
        if (result && result != cudaErrorNotReady)                                              \
            last_error = result;                                                                \
        return result;                                                                          \
    }
#define WITH_PARAMS(name, id, is_per_thread, parameters, arguments, body) \
    DEFINE(name, id, is_per_thread, parameters, (&(id##_params){UNPACK arguments}), body)
#define ENTRY(name, since, ...) WITH_PARAMS(name, name##_v##since, false, __VA_ARGS__)
#define TWINS(name, since, suffix, twin_since, ...) \
    ENTRY(name, since, __VA_ARGS__)                 \
    WITH_PARAMS(name##suffix, name##suffix##_v##twin_since, true, __VA_ARGS__)
#define NO_ARGUMENTS(name, since, body) DEFINE(name, name##_v##since, false, (void), NULL, body)

// clang-format off
#define LAUNCH_PARAMETERS \
    (const void *f, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t s)
#define LAUNCH \
    TWIN(cuLaunchKernel, _ptsz)((CUfunction)f, grid.x, grid.y, grid.z, block.x, block.y, block.z, \
                                (unsigned)shared, s, arguments, NULL)
TWINS(cudaLaunchKernel, 7000, _ptsz, 7000, LAUNCH_PARAMETERS,
      (f, grid, block, arguments, shared, s), LAUNCH)
#if STANDIN_RUNTIME >= 13
// NOLINTBEGIN(bugprone-reserved-identifier): what <<<>>> compiles to
DEFINE(__cudaLaunchKernel, __cudaLaunchKernel_v13000, false, LAUNCH_PARAMETERS, NULL, LAUNCH)
DEFINE(__cudaLaunchKernel_ptsz, __cudaLaunchKernel_ptsz_v13000, true, LAUNCH_PARAMETERS, NULL, LAUNCH)
// NOLINTEND(bugprone-reserved-identifier)
#endif

TWINS(cudaMemcpy, 3020, _ptds, 7000, (void *to, const void *from, size_t n, enum cudaMemcpyKind k),
      (to, from, n, k), copy(to, from, n, NULL, per_thread))
TWINS(cudaMemcpyAsync, 3020, _ptsz, 7000,
      (void *to, const void *from, size_t n, enum cudaMemcpyKind k, cudaStream_t s),
      (to, from, n, k, s), copy(to, from, n, &s, per_thread))
TWINS(cudaMemsetAsync, 3020, _ptsz, 7000, (void *to, int value, size_t n, cudaStream_t s),
      (to, value, n, s), TWIN(cuMemsetD8Async, _ptsz)(DEVICE(to), (unsigned char)value, n, s))

// Goes through another exported function, so that a tracer's wrappers are re-entered.
ENTRY(cudaStreamCreate, 3020, (cudaStream_t *s), (s), cudaStreamCreateWithFlags(s, 0))
ENTRY(cudaStreamCreateWithFlags, 5000, (cudaStream_t *s, unsigned flags), (s, flags),
      DRIVER(cuStreamCreate)(s, flags))
ENTRY(cudaStreamCreateWithPriority, 5050, (cudaStream_t *s, unsigned flags, int priority),
      (s, flags, priority), DRIVER(cuStreamCreateWithPriority)(s, flags, priority))
ENTRY(cudaStreamDestroy, 5050, (cudaStream_t s), (s), DRIVER(cuStreamDestroy_v2)(s))
TWINS(cudaStreamSynchronize, 3020, _ptsz, 7000, (cudaStream_t s), (s),
      TWIN(cuStreamSynchronize, _ptsz)(s))
TWINS(cudaStreamQuery, 3020, _ptsz, 7000, (cudaStream_t s), (s), TWIN(cuStreamQuery, _ptsz)(s))
TWINS(cudaStreamWaitEvent, 3020, _ptsz, 7000, (cudaStream_t s, cudaEvent_t e, unsigned flags),
      (s, e, flags), TWIN(cuStreamWaitEvent, _ptsz)(s, e, flags))
TWINS(cudaStreamBeginCapture, 10000, _ptsz, 10000, (cudaStream_t s, enum cudaStreamCaptureMode mode),
      (s, mode), TWIN(cuStreamBeginCapture_v2, _ptsz)(s, (CUstreamCaptureMode)mode))
TWINS(cudaStreamEndCapture, 10000, _ptsz, 10000, (cudaStream_t s, cudaGraph_t *graph), (s, graph),
      TWIN(cuStreamEndCapture, _ptsz)(s, graph))

ENTRY(cudaEventCreate, 3020, (cudaEvent_t *e), (e), DRIVER(cuEventCreate)(e, 0))
ENTRY(cudaEventCreateWithFlags, 3020, (cudaEvent_t *e, unsigned flags), (e, flags),
      DRIVER(cuEventCreate)(e, flags))
ENTRY(cudaEventDestroy, 3020, (cudaEvent_t e), (e), DRIVER(cuEventDestroy_v2)(e))
TWINS(cudaEventRecord, 3020, _ptsz, 7000, (cudaEvent_t e, cudaStream_t s), (e, s),
      TWIN(cuEventRecord, _ptsz)(e, s))
ENTRY(cudaEventSynchronize, 3020, (cudaEvent_t e), (e), DRIVER(cuEventSynchronize)(e))
ENTRY(cudaEventQuery, 3020, (cudaEvent_t e), (e), DRIVER(cuEventQuery)(e))

ENTRY(cudaMalloc, 3020, (void **p, size_t n), (p, n), DRIVER(cuMemAlloc_v2)((CUdeviceptr *)p, n))
ENTRY(cudaMallocHost, 3020, (void **p, size_t n), (p, n), DRIVER(cuMemHostAlloc)(p, n, 0))
ENTRY(cudaFree, 3020, (void *p), (p), p ? DRIVER(cuMemFree_v2)(DEVICE(p)) : CUDA_SUCCESS)
ENTRY(cudaFreeHost, 3020, (void *p), (p), DRIVER(cuMemFreeHost)(p))

ENTRY(cudaSetDeviceFlags, 3020, (unsigned flags), (flags),
      DRIVER(cuDevicePrimaryCtxSetFlags_v2)(0, flags))
NO_ARGUMENTS(cudaDeviceSynchronize, 3020, DRIVER(cuCtxSynchronize)())
NO_ARGUMENTS(cudaDeviceReset, 3020, ((void)(has_context = false), DRIVER(cuDevicePrimaryCtxReset_v2)(0)))
NO_ARGUMENTS(cudaProfilerStart, 4000, DRIVER(cuProfilerStart)())
NO_ARGUMENTS(cudaProfilerStop, 4000, DRIVER(cuProfilerStop)())
// clang-format on
