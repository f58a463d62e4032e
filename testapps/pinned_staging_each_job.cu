// Each job pins a new staging buffer for its samples, which CUB then sums, and releases it once
// the sum has arrived. Pinning costs more than the job. Fix: keep one buffer.
#include "testapps/testapp.h"
#include <algorithm>
#include <cub/device/device_reduce.cuh>

constexpr int JOBS = 60, SAMPLES = 1 << 20;
constexpr size_t BYTES = SAMPLES * sizeof(int);

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    cudaStream_t stream = make_stream();
    int *samples = device_zeros<int>(SAMPLES), *sum = device_zeros<int>(1);
    int *kept = pinned_zeros<int>(SAMPLES), *answer = pinned_zeros<int>(1);
    Scratch scratch;
    const auto run_job = [&] {
        int *staging = kept;
        if (slow)
            CHECK(cudaMallocHost(&staging, BYTES)); // CULPRIT allocation-churn
        std::fill_n(staging, SAMPLES, *answer / SAMPLES + 1);
        CHECK(cudaMemcpyAsync(samples, staging, BYTES, TO_DEVICE, stream));
        size_t bytes = Scratch::BYTES;
        CHECK(cub::DeviceReduce::Sum(scratch.block, bytes, samples, sum, SAMPLES, stream));
        CHECK(cudaMemcpyAsync(answer, sum, sizeof(int), TO_HOST, stream));
        CHECK(cudaStreamSynchronize(stream)); // the next job's samples depend on the answer
        if (slow)
            CHECK(cudaFreeHost(staging));
    };
    run_job();

    const double start = begin_measured();
    for (int job = 0; job < JOBS; job++)
        run_job();
    end_measured(start);

    EXPECT(*answer == (1 + JOBS) * SAMPLES);
}
