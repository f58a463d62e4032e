// Eight streams, hardly any overlap: each first-stage grid already occupies every multiprocessor.
// The "fix" is the folk remedy, non-blocking streams, and it gains nothing.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STREAMS = 8, ROUNDS = 4, THREADS = 512;
    const auto streams = make_streams(STREAMS, slow ? cudaStreamDefault : cudaStreamNonBlocking);
    const int blocks = 3 * resident_spin_blocks(THREADS);

    const double start = begin_measured();
    for (int round = 0; round < ROUNDS; round++) {
        for (cudaStream_t stream : streams)
            spin<<<blocks, THREADS, 0, stream>>>(1000); // CULPRIT gpu-full
        for (cudaStream_t stream : streams)
            spin<<<1, 192, 0, stream>>>(20);
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);
}
