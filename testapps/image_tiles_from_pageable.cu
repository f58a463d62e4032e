// Tiles of a large image go to three streams with 2D copies, to be filtered and counted, but the
// image is in pageable memory. Fix: pin it.
#include "testapps/testapp.h"

constexpr int STREAMS = 3, PASSES = 4, IMAGE = 8192, WIDTH = 2048, HEIGHT = 1024, RADIUS = 7;
constexpr size_t PITCH = IMAGE * sizeof(unsigned), ROW = WIDTH * sizeof(unsigned);

// A block for each row of pixels and run of columns; the filter's window wraps around the tile.
__global__ void count_bright(const unsigned *tile, unsigned *bright)
{
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    unsigned sum = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++)
            sum += tile[(y + dy) % HEIGHT * WIDTH + (x + dx) % WIDTH] & 0xff;
    const int count = __syncthreads_count(sum > 128 * (2 * RADIUS + 1) * (2 * RADIUS + 1));
    if (threadIdx.x == 0)
        atomicAdd(bright, count);
}

static void examine(const unsigned *corner, unsigned *tile, unsigned *bright, cudaStream_t stream)
{
    const cudaError_t status = cudaMemcpy2DAsync( // CULPRIT pageable-copy
        tile, ROW, corner, PITCH, ROW, HEIGHT, TO_DEVICE, stream);
    CHECK(status);
    count_bright<<<dim3(WIDTH / 256, HEIGHT), 256, 0, stream>>>(tile, bright);
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    unsigned *image = (slow ? pageable_zeros<unsigned> : pinned_zeros<unsigned>)(IMAGE * IMAGE);
    unsigned *tiles = device_zeros<unsigned>(STREAMS * WIDTH * HEIGHT);
    unsigned *bright = device_zeros<unsigned>(1);
    examine(image, tiles, bright, streams[0]);
    CHECK(cudaDeviceSynchronize());
    memset(image, 200, IMAGE / 2 * PITCH);

    const double start = begin_measured();
    for (int pass = 0, i = 0; pass < PASSES; pass++)
        for (int y = 0; y < IMAGE; y += HEIGHT)
            for (int x = 0; x < IMAGE; x += WIDTH, i = (i + 1) % STREAMS)
                examine(image + y * IMAGE + x, tiles + i * WIDTH * HEIGHT, bright, streams[i]);
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    EXPECT(read_back(bright) == PASSES * IMAGE * IMAGE / 2);
}
