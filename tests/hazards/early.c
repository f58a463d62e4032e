// A dependency whose constructor uses CUDA, before that of a preloaded library has run.
#include <cuda_runtime_api.h>

#include "tests/standin/standin.h"

__attribute__((constructor)) static void use_cuda(void)
{
    static const struct standin_kernel kernel = {"early", 0};
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaLaunchKernel(&kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, stream);
}
