// Sets its own flags and thresholds, and prints those that are then in force.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) ((call) == CUDA_SUCCESS ? (void)0 : abort())

static void print_flags(const char *step)
{
    unsigned flags;
    MUST(cuCtxGetFlags(&flags));
    printf("%s %u\n", step, flags & ~(unsigned)CU_CTX_MAP_HOST);
}

static void print_threshold(const char *step, CUmemoryPool pool)
{
    cuuint64_t threshold;
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    printf("%s %llu\n", step, (unsigned long long)threshold);
}

static void use_contexts(void)
{
    CUcontext context;
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    print_flags("retained");
    MUST(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_YIELD | CU_CTX_LMEM_RESIZE_TO_MAX));
    print_flags("yielding");
    MUST(cuCtxSetFlags(CU_CTX_SCHED_SPIN | CU_CTX_SYNC_MEMOPS));
    print_flags("spinning");
    MUST(cuCtxCreate(&context, NULL, CU_CTX_SCHED_SPIN, 0));
    print_flags("created");
}

static void use_pools(void)
{
    CUmemoryPool standard, own, unused;
    CUstream stream;
    CUdeviceptr address;
    CUgraph graph;
    MUST(cuDeviceGetDefaultMemPool(&standard, 0));
    MUST(cuMemPoolCreate(&own, NULL));
    MUST(cuMemPoolCreate(&unused, NULL));
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&address, 64, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    print_threshold("captured", standard);
    MUST(cuMemAllocAsync(&address, 64, stream));
    print_threshold("allocated", standard);
    cuMemPoolSetAttribute(standard, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){100});
    MUST(cuMemAllocAsync(&address, 64, stream));
    print_threshold("lowered", standard);
    MUST(cuMemAllocFromPoolAsync(&address, 64, own, stream));
    print_threshold("own", own);
    print_threshold("unused", unused);
}

int main(void)
{
    MUST(cuInit(0));
    use_contexts();
    use_pools();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
    printf("capture-mode %d\n", (int)mode);
}
