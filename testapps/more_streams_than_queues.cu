// 24 streams each get a chain of small kernels, but they share the default 8 hardware queues, so a
// chain waits behind an unrelated one. Fix: CUDA_DEVICE_MAX_CONNECTIONS=32 before CUDA starts.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    if (is_slow(argc, argv))
        CHECK(unsetenv("CUDA_DEVICE_MAX_CONNECTIONS"));
    else
        CHECK(setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1));
    const int STREAMS = 24, CHAIN = 8;
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    int *done = device_zeros<int>(STREAMS);

    const double start = begin_measured();
    for (int i = 0; i < STREAMS; i++)
        for (int link = 0; link < CHAIN; link++)
            spin<<<1, 32, 0, streams[i]>>>(5000, done + i); // CULPRIT queue-aliasing
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (int i = 0; i < STREAMS; i++)
        EXPECT(read_back(done + i) == CHAIN);
}
