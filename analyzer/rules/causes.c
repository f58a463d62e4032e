#include "analyzer/rules/causes.h"

#include <glib.h>

const struct cause_type cause_types[CAUSE_LIMIT] = {
    [CAUSE_PAGEABLE_COPY] =
        {"pageable-copy",
         "A copy used pageable memory, so the driver staged it: it held the host, or crawled.",
         "float *host = (float *)malloc(bytes);\n"
         "cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream);",
         "allocate the host buffer with cudaMallocHost, and wait for the stream before reading or reusing it."},
    [CAUSE_DEFAULT_STREAM] =
        {"default-stream",
         "An operation on the legacy default stream ordered other streams, or threads queued on it.",
         "work<<<grid, block, 0, streams[i]>>>(data[i]);\n"
         "cudaMemset(flags + i, 0, sizeof(int));",
         "issue it on the stream whose data it touches."},
    [CAUSE_BLOCKING_COPY] =
        {"blocking-copy",
         "A synchronous copy held the host while there was other work to issue or do.",
         "cudaMemcpy(results + i, device, bytes, cudaMemcpyDeviceToHost);\n"
         "prepare_next_chunk();",
         "use the Async form on the work's own stream, with pinned memory, and wait for the stream before reading or reusing the buffer."},
    [CAUSE_BLOCKING_SYNC] =
        {"blocking-sync",
         "A synchronization or a polling loop held the host while there was other work to issue or do.",
         "work<<<grid, block, 0, streams[i]>>>(data[i]);\n"
         "cudaStreamSynchronize(streams[i]);",
         "drop this wait, and wait once where the results are needed; where one stream needs another's results, use cudaStreamWaitEvent."},
    [CAUSE_IMPLICIT_SYNC] =
        {"implicit-sync",
         "A call that is not meant as a wait was one: cudaFree, cudaFreeHost, cuRAND's seeding.",
         "work<<<grid, block, 0, streams[i]>>>(scratch);\n"
         "cudaFree(scratch);",
         "allocate the buffer once and reuse it, one for each stream, or use cudaMallocAsync and cudaFreeAsync."},
    [CAUSE_ALLOCATION_CHURN] =
        {"allocation-churn",
         "Allocating and releasing in a loop cost time, or a pool was emptied at each sync.",
         "cudaMalloc(&scratch, bytes);  // in every step\n"
         "step(scratch); cudaFree(scratch);",
         "allocate once, outside the loop, and reuse the buffer."},
    [CAUSE_GPU_FULL] =
        {"gpu-full", "The kernels could not have run together, because each one fills the GPU.",
         "for (int i = 0; i < 8; i++)\n"
         "    work<<<4096, 512, 0, streams[i]>>>(data[i]);",
         "none is needed: more streams or non-blocking streams will not help. Only faster kernels will."},
    [CAUSE_SPIN_WAIT] =
        {"spin-wait", "Waiting for the GPU kept a CPU core busy.",
         "long_kernel<<<grid, block>>>();\n"
         "cudaDeviceSynchronize();",
         "call cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync) for each device, and create events that are waited for with cudaEventBlockingSync."},
    [CAUSE_LAUNCH_BOUND] =
        {"launch-bound",
         "Kernels were shorter than their launches, so the GPU waited for the host.",
         "for (int i = 0; i < 200; i++)\n"
         "    tiny<<<1, 32, 0, stream>>>(data);",
         "capture the sequence once as a CUDA graph and launch that, or fuse the kernels."},
    [CAUSE_SMALL_COPIES] =
        {"small-copies", "Many small copies each cost more to issue than to carry out.",
         "for (size_t at = 0; at < bytes; at += 1024)\n"
         "    cudaMemcpyAsync(device + at, host + at, 1024, cudaMemcpyHostToDevice, stream);",
         "copy the whole run with one call."},
    [CAUSE_JIT_COMPILE] =
        {"jit-compile", "The binary has no code for this GPU, so the driver compiled its PTX.",
         "nvcc -gencode arch=compute_75,code=compute_75 app.cu\n"
         "./a.out  # on a newer GPU",
         "keep the driver's cache between runs (CUDA_CACHE_PATH on lasting storage, a large enough CUDA_CACHE_MAXSIZE, no CUDA_CACHE_DISABLE), or rebuild for this GPU."},
    [CAUSE_HOST_FUNCTION] =
        {"host-function", "A host callback held up the GPU work behind it in its stream.",
         "cudaLaunchHostFunc(stream, write_log, NULL);\n"
         "next_step<<<grid, block, 0, stream>>>(data);",
         "record an event here, make a side stream wait for it, and queue the callback on that stream."},
    [CAUSE_QUEUE_ALIASING] =
        {"queue-aliasing",
         "Streams shared a hardware queue, so work waited behind that of an unrelated stream.",
         "for (int i = 0; i < 24; i++)\n"
         "    for (int k = 0; k < 8; k++) step<<<1, 32, 0, streams[i]>>>(data[i]);",
         "set CUDA_DEVICE_MAX_CONNECTIONS=32 before the program starts."},
    [CAUSE_LAZY_LOADING] =
        {"lazy-loading", "A kernel's first launch loaded it, which waited for the running work.",
         "first<<<1, 32, 0, streams[0]>>>();\n"
         "second<<<1, 32, 0, streams[1]>>>();  // never launched before",
         "set CUDA_MODULE_LOADING=EAGER, which lengthens start-up and takes more memory; or call cudaFuncGetAttributes on each kernel during set-up."},
    [CAUSE_LAUNCH_BLOCKING] = {"launch-blocking",
                               "CUDA_LAUNCH_BLOCKING made every launch wait for its kernel.",
                               "export CUDA_LAUNCH_BLOCKING=1  # left over from debugging\n"
                               "./app",
                               "unset CUDA_LAUNCH_BLOCKING."},
};

enum cause cause_named(const char *name)
{
    enum cause cause = 0;
    while (cause < CAUSE_LIMIT && g_ascii_strcasecmp(cause_types[cause].name, name) != 0)
        cause++;
    return cause;
}
