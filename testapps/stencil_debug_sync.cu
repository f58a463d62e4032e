// Six ensembles of small heat plates could run side by side, but an error check left from
// debugging waits for the device after every launch. Fix: check once, at the end.
#include "testapps/testapp.h"

constexpr int ENSEMBLES = 6, PLATES = 12, SIDE = 64, CELLS = SIDE * SIDE;
constexpr int ROUNDS = 30, SWEEPS = 1000, THREADS = 1024;

// A block for each plate, whose edges wrap around, so that it keeps its heat.
__global__ void __launch_bounds__(THREADS) diffuse(float *plates)
{
    __shared__ float grids[2][CELLS];
    float *plate = plates + blockIdx.x * CELLS;
    for (unsigned i = threadIdx.x; i < CELLS; i += THREADS)
        grids[0][i] = plate[i];
    __syncthreads();
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        const float *old = grids[sweep % 2];
        for (unsigned i = threadIdx.x; i < CELLS; i += THREADS) {
            const unsigned row = i - i % SIDE;
            const float beside = old[row + (i + 1) % SIDE] + old[row + (i - 1) % SIDE];
            const float across = old[(i + SIDE) % CELLS] + old[(i - SIDE) % CELLS];
            grids[1 - sweep % 2][i] = old[i] / 2 + (beside + across) / 8;
        }
        __syncthreads();
    }
    for (unsigned i = threadIdx.x; i < CELLS; i += THREADS)
        plate[i] = grids[SWEEPS % 2][i];
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const auto streams = make_streams(ENSEMBLES, cudaStreamNonBlocking);
    std::vector<float> heat(ENSEMBLES * PLATES * CELLS);
    for (size_t hot_spot = 0; hot_spot < heat.size(); hot_spot += CELLS)
        heat[hot_spot] = CELLS;
    float *plates = device_zeros<float>(heat.size());
    CHECK(cudaMemcpy(plates, heat.data(), heat.size() * sizeof(float), TO_DEVICE));
    load_kernel(diffuse);
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < ENSEMBLES; i++) {
            diffuse<<<PLATES, THREADS, 0, streams[i]>>>(plates + i * PLATES * CELLS);
            if (slow)
                CHECK(cudaDeviceSynchronize()); // CULPRIT blocking-sync
        }
    for (cudaStream_t stream : streams)
        CHECK(cudaStreamSynchronize(stream));
    end_measured(start);

    CHECK(cudaMemcpy(heat.data(), plates, heat.size() * sizeof(float), TO_HOST));
    for (float cell : heat)
        EXPECT(fabsf(cell - 1) < 0.05f);
}
