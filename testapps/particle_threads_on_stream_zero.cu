// Each of three threads relaxes a small cloud of particles, all on stream 0, so they take turns
// with a GPU that has room for them all. Fix: a stream for each thread.
#include "testapps/testapp.h"
#include <thread>

constexpr int CLOUDS = 3, PARTICLES = 4096, STEPS = 240, THREADS = 128;

// Every pair attracts, equally in both directions, so the centre stays where it is.
__global__ void relax(const float2 *before, float2 *after)
{
    __shared__ float2 others[THREADS];
    const int i = blockIdx.x * THREADS + threadIdx.x;
    const float2 own = before[i];
    float2 pull = {0, 0};
    for (int first = 0; first < PARTICLES; first += THREADS) {
        others[threadIdx.x] = before[first + threadIdx.x];
        __syncthreads();
        for (const float2 &other : others) {
            const float dx = other.x - own.x, dy = other.y - own.y;
            const float strength = 1 / sqrtf(dx * dx + dy * dy + 1);
            pull = {pull.x + dx * strength, pull.y + dy * strength};
        }
        __syncthreads();
    }
    after[i] = {own.x + pull.x / PARTICLES / 8, own.y + pull.y / PARTICLES / 8};
}

static void simulate(float2 *buffers, cudaStream_t stream)
{
    float2 *before = buffers, *after = buffers + PARTICLES;
    for (int step = 0; step < STEPS; step++) {
        relax<<<PARTICLES / THREADS, THREADS, 0, stream>>>(before, after); // CULPRIT default-stream
        std::swap(before, after);
    }
    CHECK(cudaStreamSynchronize(stream));
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const auto streams = make_streams(CLOUDS, cudaStreamNonBlocking);
    std::vector<float2> lattice;
    for (int i = 0; i < PARTICLES; i++)
        lattice.push_back({i % 64 / 63.f, i / 64 / 63.f});
    float2 *clouds[CLOUDS];
    for (float2 *&cloud : clouds) {
        cloud = device_zeros<float2>(2 * PARTICLES);
        CHECK(cudaMemcpy(cloud, lattice.data(), PARTICLES * sizeof(float2), TO_DEVICE));
    }
    load_kernel(relax);
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    std::thread threads[CLOUDS];
    for (int i = 0; i < CLOUDS; i++)
        threads[i] = std::thread(simulate, clouds[i], slow ? nullptr : streams[i]);
    for (std::thread &thread : threads)
        thread.join();
    end_measured(start);

    for (const float2 *cloud : clouds)
        EXPECT(fabsf(read_back(cloud).x - 0.5f) < 0.01f);
}
