// Partitions too small to fill the GPU are sorted on four streams, but each thrust::sort allocates,
// frees and waits. Fix: par_nosync, with scratch allocated up front.
#include "kernels/hash.cuh"
#include "testapps/testapp.h"
#include <algorithm>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

constexpr int STREAMS = 4, PARTITIONS = 400, KEYS = 1 << 18;

__global__ void make_keys(unsigned *keys, unsigned partition)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    keys[i] = mix(partition * KEYS + i);
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    Scratch scratch[STREAMS];
    unsigned *buffers = device_zeros<unsigned>(STREAMS * KEYS);
    const auto sort_partition = [&](int partition) {
        const int i = partition % STREAMS;
        unsigned *keys = buffers + i * KEYS;
        make_keys<<<KEYS / 256, 256, 0, streams[i]>>>(keys, partition);
        if (slow)
            thrust::sort( // CULPRIT implicit-sync|allocation-churn|blocking-sync
                thrust::cuda::par.on(streams[i]), keys, keys + KEYS);
        else
            thrust::sort(thrust::cuda::par_nosync(scratch[i]).on(streams[i]), keys, keys + KEYS);
    };
    sort_partition(0);
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int partition = 0; partition < PARTITIONS; partition++)
        sort_partition(partition);
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    std::vector<unsigned> last(KEYS), expected(KEYS);
    CHECK(cudaMemcpy(last.data(), buffers + (PARTITIONS - 1) % STREAMS * KEYS,
                     KEYS * sizeof(unsigned), TO_HOST));
    for (unsigned i = 0; i < KEYS; i++)
        expected[i] = mix((PARTITIONS - 1) * KEYS + i);
    std::sort(expected.begin(), expected.end());
    EXPECT(last == expected);
}
