// A pool of threads, each with a stream, integrates to varying precision. Every job frees its
// buffer, and cudaFree waits for the other threads' kernels too. Fix: a buffer for each thread.
#include "testapps/testapp.h"
#include <atomic>
#include <numeric>
#include <thread>

constexpr int WORKERS = 4, JOBS = 240, BLOCKS = 8, THREADS = 128, SHARES = BLOCKS * THREADS;
constexpr size_t BYTES = SHARES * sizeof(double);
static std::atomic<int> next_job, correct_jobs;

// The shares add up to the integral of 4 / (1 + x^2) from 0 to 1, by the midpoint rule.
__global__ void integrate(double *shares, int intervals)
{
    const int share = blockIdx.x * blockDim.x + threadIdx.x;
    const double width = 1.0 / intervals;
    double sum = 0;
    for (int i = share; i < intervals; i += SHARES) {
        const double x = (i + 0.5) * width;
        sum += 4 / (1 + x * x);
    }
    shares[share] = sum * width;
}

struct Worker {
    cudaStream_t stream = make_stream();
    double *device = device_zeros<double>(SHARES), *host = pinned_zeros<double>(SHARES);

    void operator()(bool slow) const
    {
        for (int job; (job = next_job++) < JOBS;) {
            double *shares = device;
            if (slow)
                CHECK(cudaMalloc(&shares, BYTES));
            integrate<<<BLOCKS, THREADS, 0, stream>>>(shares, SHARES * 4096 * (1 + job * 5 % 7));
            CHECK(cudaMemcpyAsync(host, shares, BYTES, TO_HOST, stream));
            CHECK(cudaStreamSynchronize(stream));
            correct_jobs += fabs(std::accumulate(host, host + SHARES, 0.0) - M_PI) < 1e-6;
            if (slow)
                CHECK(cudaFree(shares)); // CULPRIT implicit-sync|allocation-churn
        }
    }
};

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const Worker workers[WORKERS];
    load_kernel(integrate);

    const double start = begin_measured();
    std::vector<std::thread> threads;
    for (const Worker &worker : workers)
        threads.emplace_back(worker, slow);
    for (std::thread &thread : threads)
        thread.join();
    end_measured(start);

    EXPECT(correct_jobs == JOBS);
}
