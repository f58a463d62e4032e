// Each job's 4-byte count is fetched with cudaMemcpyAsync into a stack array. The stack is
// pageable, so the call waits for the kernel and the other streams are never fed. Fix: a pinned
// destination.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STREAMS = 4, JOBS = 32;
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    int *device = device_zeros<int>(JOBS);
    int on_stack[JOBS] = {read_back(device)};
    int *counts = slow ? on_stack : pinned_zeros<int>(JOBS);

    const double start = begin_measured();
    for (int j = 0; j < JOBS; j++) {
        cudaStream_t stream = streams[j % STREAMS];
        spin<<<1, 32, 0, stream>>>(4000, device + j);
        CHECK(cudaMemcpyAsync(&counts[j], device + j, 4, TO_HOST, stream)); // CULPRIT pageable-copy
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (int j = 0; j < JOBS; j++)
        EXPECT(counts[j] == 1);
}
