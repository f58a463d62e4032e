// Every step is the same chain of 200 kernels, each shorter than its own launch, so the GPU mostly
// waits for the host. Fix: capture the chain once and replay it as a graph.
#include "testapps/testapp.h"

__global__ void bump(int *values)
{
    values[threadIdx.x]++;
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STEPS = 100, CHAIN = 200;
    cudaStream_t stream = make_stream();
    int *values = device_zeros<int>(32);
    bump<<<1, 32, 0, stream>>>(values);
    cudaGraph_t graph;
    cudaGraphExec_t chain;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int link = 0; link < CHAIN; link++)
        bump<<<1, 32, 0, stream>>>(values);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&chain, graph, 0));
    CHECK(cudaGraphLaunch(chain, stream));
    CHECK(cudaStreamSynchronize(stream));

    const double start = begin_measured();
    for (int step = 0; step < STEPS; step++) {
        if (slow)
            for (int link = 0; link < CHAIN; link++)
                bump<<<1, 32, 0, stream>>>(values); // CULPRIT launch-bound
        else
            CHECK(cudaGraphLaunch(chain, stream));
    }
    CHECK(cudaStreamSynchronize(stream));
    end_measured(start);

    EXPECT(read_back(values) == 1 + (STEPS + 1) * CHAIN);
}
