// An urgent kernel overtakes background work that fills the GPU, thanks to its stream's priority,
// but the host then waits for the whole device. Fix: wait for the urgent stream alone.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int REQUESTS = 20, WAVES = 16, THREADS = 512;
    int least, greatest;
    CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    cudaStream_t background, urgent;
    CHECK(cudaStreamCreateWithPriority(&background, cudaStreamNonBlocking, least));
    CHECK(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, greatest));
    const int blocks = WAVES * resident_spin_blocks(THREADS);
    for (cudaStream_t stream : {background, urgent})
        spin<<<1, 32, 0, stream>>>(10);
    int *served = device_zeros<int>(1);

    const double start = begin_measured();
    for (int request = 0; request < REQUESTS; request++) {
        spin<<<blocks, THREADS, 0, background>>>(250);
        host_work(0.5);
        spin<<<1, 32, 0, urgent>>>(200, served);
        if (slow)
            CHECK(cudaDeviceSynchronize()); // CULPRIT blocking-sync
        else
            CHECK(cudaStreamSynchronize(urgent));
        host_work(2.5);
    }
    CHECK(cudaStreamSynchronize(background));
    end_measured(start);

    EXPECT(read_back(served) == REQUESTS);
}
