// A kernel was built with PTX alone, and the driver's cache is cold, as in a fresh container, so
// its first launch compiles it. Fix: build machine code for the GPU.
#include "kernels/hash.cuh"
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const auto kernel = is_slow(argc, argv) ? long_hash_from_ptx : long_hash<0>;
    CHECK(setenv("CUDA_CACHE_DISABLE", "1", 1));
    CHECK(setenv("CUDA_MODULE_LOADING", "LAZY", 1)); // the default, whatever the caller has set
    const int STEPS = 10;
    cudaStream_t stream = make_stream();
    unsigned *values = device_zeros<unsigned>(32);

    const double start = begin_measured();
    for (int step = 0; step < STEPS; step++) {
        kernel<<<1, 32, 0, stream>>>(values); // CULPRIT jit-compile
        spin<<<1, 32, 0, stream>>>(3000);
    }
    CHECK(cudaStreamSynchronize(stream));
    end_measured(start);

    unsigned expected = 0;
    for (int round = 0; round < STEPS * LONG_HASH_ROUNDS; round++)
        expected = mix(expected);
    EXPECT(read_back(values) == expected);
}
