// A Gauss-Seidel solver sweeps the red and the black cells of a small grid in turn, and each sweep
// is over sooner than the next can be launched. Fix: capture a cycle of sweeps as a graph.
#include "kernels/bandwidth.cuh"
#include "testapps/testapp.h"

constexpr int SIDE = 130, INNER = SIDE - 2, CYCLES = 280, SWEEPS = 100;

// A block for each inner row.
__global__ void sweep(float *grid, int colour)
{
    const int y = 1 + blockIdx.x, x = 1 + 2 * threadIdx.x + (y + colour) % 2;
    float *cell = grid + y * SIDE + x;
    *cell = (cell[-1] + cell[1] + cell[-SIDE] + cell[SIDE]) / 4;
}

static void launch_cycle(float *grid, cudaStream_t stream)
{
    for (int i = 0; i < SWEEPS; i++)
        sweep<<<INNER, INNER / 2, 0, stream>>>(grid, i % 2); // CULPRIT launch-bound
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    cudaStream_t stream = make_stream();
    float *grid = device_zeros<float>(SIDE * SIDE);
    fill<<<1, SIDE, 0, stream>>>(grid, SIDE, 4.f); // one hot edge of four
    launch_cycle(grid, stream);
    cudaGraphExec_t cycle = nullptr;
    if (!slow) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        launch_cycle(grid, stream);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&cycle, graph));
        CHECK(cudaGraphUpload(cycle, stream));
    }
    CHECK(cudaStreamSynchronize(stream));

    const double start = begin_measured();
    for (int i = 0; i < CYCLES; i++) {
        if (slow)
            launch_cycle(grid, stream);
        else
            CHECK(cudaGraphLaunch(cycle, stream));
    }
    CHECK(cudaStreamSynchronize(stream));
    end_measured(start);

    EXPECT(fabsf(read_back(grid + SIDE / 2 * SIDE + SIDE / 2) - 1) < 0.05f);
}
