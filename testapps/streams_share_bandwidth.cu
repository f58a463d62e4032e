// A default-stream memset orders four streams of memory-bound kernels that each leave most of the
// GPU's threads free. The fix lets them overlap, but they then share the memory bus, and gain far
// less than 4x.
#include "kernels/bandwidth.cuh"
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STREAMS = 4, JOBS = 400;
    const size_t COUNT = 12 << 20;
    const auto streams = make_streams(STREAMS, cudaStreamDefault);
    const int blocks = multiprocessors();
    float4 *x[STREAMS], *y[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        x[i] = device_zeros<float4>(COUNT);
        y[i] = device_zeros<float4>(COUNT);
    }
    int *flags = device_zeros<int>(STREAMS);
    for (int warm_up = 0; warm_up < 20; warm_up++)
        axpy<<<blocks, 256>>>(y[0], x[0], COUNT);
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int job = 0; job < JOBS; job++) {
        const int i = job % STREAMS;
        if (slow)
            CHECK(cudaMemset(flags + i, 0, sizeof(int))); // CULPRIT default-stream
        else
            CHECK(cudaMemsetAsync(flags + i, 0, sizeof(int), streams[i]));
        axpy<<<blocks, 256, 0, streams[i]>>>(y[i], x[i], COUNT);
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);
}
