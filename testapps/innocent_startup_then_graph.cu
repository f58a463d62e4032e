// No fault. One pageable upload at start-up, then a two-branch graph is captured and replayed. The
// captured launches do not run when called, and the branches overlap. Both forms do the same.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    is_slow(argc, argv);
    const int REPLAYS = 25;
    const auto streams = make_streams(2, cudaStreamNonBlocking);
    const std::vector<char> weights(2 << 20, 3);
    char *device = device_zeros<char>(weights.size());
    int *done = device_zeros<int>(2);
    cudaEvent_t fork = make_event(), join = make_event();
    cudaGraph_t graph;
    cudaGraphExec_t step;

    const double start = begin_measured();
    CHECK(cudaMemcpyAsync(device, weights.data(), weights.size(), TO_DEVICE, streams[0]));
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    CHECK(cudaEventRecord(fork, streams[0]));
    CHECK(cudaStreamWaitEvent(streams[1], fork));
    for (int i = 0; i < 2; i++)
        spin<<<1, 32, 0, streams[i]>>>(5000, done + i);
    CHECK(cudaEventRecord(join, streams[1]));
    CHECK(cudaStreamWaitEvent(streams[0], join));
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    CHECK(cudaGraphInstantiate(&step, graph, 0));
    for (int replay = 0; replay < REPLAYS; replay++)
        CHECK(cudaGraphLaunch(step, streams[0]));
    CHECK(cudaStreamSynchronize(streams[0]));
    end_measured(start);

    size_t nodes = 0; // a tracer must add none to the program's graph
    CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
    EXPECT(nodes == 2);
    for (int i = 0; i < 2; i++)
        EXPECT(read_back(done + i) == REPLAYS);
}
