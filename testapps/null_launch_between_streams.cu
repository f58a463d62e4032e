// A tiny kernel on the legacy default stream sits between launches on eight blocking streams and
// orders them all. Fix: launch it on the worker's stream.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const auto streams = make_streams(8, cudaStreamDefault);

    const double start = begin_measured();
    for (cudaStream_t stream : streams) {
        spin<<<1, 64, 0, stream>>>(15000);
        spin<<<1, 1, 0, slow ? 0 : stream>>>(1); // CULPRIT default-stream
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);
}
