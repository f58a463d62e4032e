// CUDA_LAUNCH_BLOCKING was set for debugging and forgotten, so every launch waits for its kernel
// and four streams run in turn. Fix: unset it.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    if (is_slow(argc, argv))
        CHECK(setenv("CUDA_LAUNCH_BLOCKING", "1", 1));
    else
        CHECK(unsetenv("CUDA_LAUNCH_BLOCKING"));
    const int JOBS = 32;
    const auto streams = make_streams(4, cudaStreamNonBlocking);
    int *done = device_zeros<int>(1);

    const double start = begin_measured();
    for (int job = 0; job < JOBS; job++)
        spin<<<1, 32, 0, streams[job % streams.size()]>>>(3000, done); // CULPRIT launch-blocking
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    EXPECT(read_back(done) == JOBS);
}
