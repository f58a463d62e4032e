// The stand-in driver, with the context flags and memory pools that cures act on. A callback may
// call it only in the relaxed capture mode, which cannot spoil a graph.
#include "tests/standin/driver.c" // NOLINT(bugprone-suspicious-include): it needs the private state

struct CUmemPoolHandle_st {
    cuuint64_t threshold;
};

static struct CUmemPoolHandle_st default_pool;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode current;
    static _Thread_local bool was_in_callback;
    CUstreamCaptureMode asked = *mode;
    *mode = current;
    current = asked;
    if (asked == CU_STREAM_CAPTURE_MODE_RELAXED)
        was_in_callback = in_callback;
    in_callback = asked != CU_STREAM_CAPTURE_MODE_RELAXED && was_in_callback;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    *flags = device_flags | CU_CTX_MAP_HOST;
    return standin_state();
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    *active = device_context != 0;
    return device ? CUDA_ERROR_INVALID_DEVICE : cuCtxGetFlags(flags);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    *status = standin_stream(stream, false)->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                       : CU_STREAM_CAPTURE_STATUS_NONE;
    return standin_state();
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    *pool = &default_pool;
    return cuDeviceGet(&device, device);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    (void)poolProps;
    *pool = calloc(1, sizeof **pool);
    return standin_state();
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    *(cuuint64_t *)value = pool->threshold;
    return attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? standin_state()
                                                          : CUDA_ERROR_INVALID_VALUE;
}

// An allocation's address is that of its pool; a graph's has none.
enum {
    GRAPH_ADDRESS = 4096
};

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    *(CUmemoryPool *)data = HOST(ptr);
    bool known = attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE && ptr != GRAPH_ADDRESS;
    return known ? standin_state() : CUDA_ERROR_INVALID_VALUE;
}

// clang-format off
TWINS(cuMemAllocAsync, _ptsz, (CUdeviceptr *ptr, size_t size, CUstream stream), (ptr, size, stream),
      SUCCEED(*ptr = STREAM(stream)->capturing ? GRAPH_ADDRESS : (uintptr_t)&default_pool))
TWINS(cuMemAllocFromPoolAsync, _ptsz,
      (CUdeviceptr *ptr, size_t size, CUmemoryPool pool, CUstream stream),
      (ptr, size, pool, stream), SUCCEED(*ptr = (uintptr_t)pool))
ENTRY(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute a, void *value),
      (pool, a, value),
      standin_fails("cuMemPoolSetAttribute") ? CUDA_ERROR_NOT_PERMITTED
                                             : SUCCEED(pool->threshold = *(cuuint64_t *)value))
ENTRY(cuCtxSetFlags, (unsigned flags), (flags), SUCCEED(device_flags = flags))
ENTRY(cuCtxCreate_v4, (CUcontext *ctx, CUctxCreateParams *params, unsigned flags, CUdevice dev),
      (ctx, params, flags, dev), ((void)(device_flags = flags), device_retain(ctx)))
// clang-format on
