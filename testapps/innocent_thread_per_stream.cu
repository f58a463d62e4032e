// No fault. Eight threads each create a stream, launch on it and wait for it; all eight overlap.
// Both forms do the same.
#include "testapps/testapp.h"
#include <thread>

static void worker(unsigned us)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    spin<<<1, 64, 0, stream>>>(us);
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(stream));
}

static void run_workers(unsigned us)
{
    std::thread threads[8];
    for (std::thread &thread : threads)
        thread = std::thread(worker, us);
    for (std::thread &thread : threads)
        thread.join();
}

int main(int argc, char **argv)
{
    is_slow(argc, argv);
    run_workers(10);

    const double start = begin_measured();
    run_workers(100000);
    end_measured(start);
    CHECK(cudaDeviceReset());
}
