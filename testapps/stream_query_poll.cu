// After each launch the host polls cudaStreamQuery until the stream is idle. No single call is
// slow, but the loop burns a core and starves the other streams. Fix: wait once, at the end.
#include "testapps/testapp.h"

static void poll_until_idle(cudaStream_t stream)
{
    cudaError_t state;
    do
        state = cudaStreamQuery(stream); // CULPRIT blocking-sync
    while (state == cudaErrorNotReady);
    CHECK(state);
    state = cudaGetLastError(); // "not ready" must not pass for a failed launch later
    EXPECT(state == cudaSuccess || state == cudaErrorNotReady);
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STREAMS = 3, JOBS = 30;
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    int *done = device_zeros<int>(STREAMS);

    const double start = begin_measured();
    for (int job = 0; job < JOBS; job++) {
        const int i = job % STREAMS;
        spin<<<1, 32, 0, streams[i]>>>(4000, done + i);
        if (slow)
            poll_until_idle(streams[i]);
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (int i = 0; i < STREAMS; i++)
        EXPECT(read_back(done + i) == JOBS / STREAMS);
}
