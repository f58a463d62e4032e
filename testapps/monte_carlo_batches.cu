// Real cuRAND and Thrust kernels. Each batch has a stream, but transform_reduce allocates, waits,
// fetches its result and frees, so batches run in turn. Fix: CUB, with the sums left on the device.
#include "testapps/testapp.h"
#include <cub/device/device_reduce.cuh>
#include <curand.h>
#include <thrust/execution_policy.h>
#include <thrust/transform_reduce.h>

constexpr int STREAMS = 4, BATCHES = 600, PATHS = 1 << 22;
using Add = cuda::std::plus<float>;

struct Payoff {
    __host__ __device__ float operator()(float z) const
    {
        return fmaxf(100 * expf(0.03f + 0.2f * z) - 100, 0);
    }
};

static float sum_on_host(const float *z, cudaStream_t stream)
{
    return thrust::transform_reduce( // CULPRIT blocking-sync|implicit-sync|allocation-churn
        thrust::cuda::par.on(stream), z, z + PATHS, Payoff(), 0.f, Add());
}

static void sum_on_device(const float *z, float *sum, Scratch &scratch, cudaStream_t stream)
{
    size_t bytes = Scratch::BYTES;
    CHECK(cub::DeviceReduce::TransformReduce(scratch.block, bytes, z, sum, PATHS, Add(), Payoff(),
                                             0.f, stream));
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    curandGenerator_t generators[STREAMS] = {};
    Scratch scratch[STREAMS];
    float *noise[STREAMS] = {}, *sums = device_zeros<float>(BATCHES), last = 0;
    const auto run_batch = [&](int batch) {
        const int i = batch % STREAMS;
        CHECK(curandGenerateNormal(generators[i], noise[i], PATHS, 0, 1));
        if (slow)
            last = sum_on_host(noise[i], streams[i]);
        else
            sum_on_device(noise[i], sums + batch, scratch[i], streams[i]);
    };
    for (int i = 0; i < STREAMS; i++) {
        noise[i] = device_zeros<float>(PATHS);
        CHECK(curandCreateGenerator(&generators[i], CURAND_RNG_PSEUDO_DEFAULT));
        CHECK(curandSetStream(generators[i], streams[i]));
        run_batch(i);
    }
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int batch = 0; batch < BATCHES; batch++)
        run_batch(batch);
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    const float price = (slow ? last : read_back(sums + BATCHES - 1)) / PATHS;
    EXPECT(price > 9 && price < 12);
}
