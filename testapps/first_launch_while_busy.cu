// Four different kernels go to four streams, each for the first time. Loading a kernel on first use
// waits for the ones already running. Fix: load them during set-up with cudaFuncGetAttributes.
#include "testapps/testapp.h"

template <int ID> __global__ void stage(unsigned us, int *results)
{
    spin_for(us);
    results[ID] = ID + 1;
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    CHECK(setenv("CUDA_MODULE_LOADING", "LAZY", 1)); // the default, whatever the caller has set
    const int STAGES = 4;
    void (*stages[STAGES])(unsigned, int *) = {stage<0>, stage<1>, stage<2>, stage<3>};
    const auto streams = make_streams(STAGES, cudaStreamNonBlocking);
    int *results = device_zeros<int>(STAGES);
    if (!slow)
        for (auto kernel : stages)
            load_kernel(kernel);

    const double start = begin_measured();
    for (int i = 0; i < STAGES; i++)
        stages[i]<<<1, 1, 0, streams[i]>>>(30000, results); // CULPRIT lazy-loading
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (int i = 0; i < STAGES; i++)
        EXPECT(read_back(results + i) == i + 1);
}
