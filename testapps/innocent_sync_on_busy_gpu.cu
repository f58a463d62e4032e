// The host is blocked in a needless sync nearly all the time, yet removing it ("fixed") gains under
// one percent: the kernels are long and in one stream. Time blocked is not time saved.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    cudaStream_t stream = make_stream();

    const double start = begin_measured();
    for (int step = 0; step < 20; step++) {
        spin<<<1, 32, 0, stream>>>(5000);
        if (slow)
            CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaStreamSynchronize(stream));
    end_measured(start);
}
