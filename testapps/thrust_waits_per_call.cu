// Each Thrust call has a stream of its own, but par.on() waits for that stream before it returns,
// so the host never gets to feed the next one. Fix: par_nosync.on().
#include "testapps/testapp.h"
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>

using thrust::cuda::par;
using thrust::cuda::par_nosync;

struct Step {
    unsigned us;
    __device__ void operator()(int &value) const
    {
        spin_for(us);
        value++;
    }
};

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STREAMS = 4, ROUNDS = 10, COUNT = 32;
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    int *data = device_zeros<int>(STREAMS * COUNT);
    thrust::for_each(par.on(streams[0]), data, data + COUNT, Step{10});
    thrust::for_each(par_nosync.on(streams[0]), data, data + COUNT, Step{10});
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int job = 0; job < ROUNDS * STREAMS; job++) {
        cudaStream_t stream = streams[job % STREAMS];
        int *first = data + job % STREAMS * COUNT, *last = first + COUNT;
        spin<<<1, 32, 0, stream>>>(1000);
        if (slow)
            thrust::for_each(par.on(stream), first, last, Step{2000}); // CULPRIT blocking-sync
        else
            thrust::for_each(par_nosync.on(stream), first, last, Step{2000});
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    EXPECT(read_back(data + COUNT) == ROUNDS);
}
