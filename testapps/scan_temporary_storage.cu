// A Thrust scan is given a stream and told not to synchronize, yet the stock allocator takes
// scratch with cudaMalloc and its cudaFree waits for the whole device. Fix: scratch allocated up
// front. The allocator is named because CUDA 13's bare par_nosync already uses cudaMallocAsync.
#include "testapps/testapp.h"
#include <thrust/device_allocator.h>
#include <thrust/execution_policy.h>
#include <thrust/scan.h>

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STREAMS = 4, ROUNDS = 8, COUNT = 1 << 16;
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    thrust::device_allocator<char> stock;
    Scratch scratch[STREAMS];
    int *in[STREAMS], *out[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        in[i] = device_zeros<int>(COUNT);
        out[i] = device_zeros<int>(COUNT);
    }
    const auto scan = [&](int i) {
        if (slow)
            thrust::inclusive_scan( // CULPRIT implicit-sync|allocation-churn
                thrust::cuda::par_nosync(stock).on(streams[i]), in[i], in[i] + COUNT, out[i]);
        else
            thrust::inclusive_scan(thrust::cuda::par_nosync(scratch[i]).on(streams[i]), in[i],
                                   in[i] + COUNT, out[i]);
    };
    scan(0);
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < STREAMS; i++) {
            spin<<<1, 32, 0, streams[i]>>>(3500, in[i]);
            scan(i);
        }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (int *sums : out)
        EXPECT(read_back(sums + COUNT - 1) == ROUNDS);
}
