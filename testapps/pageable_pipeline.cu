// Upload, compute and download are spread over three streams, but both host buffers are pageable.
// Real arithmetic, large copies. Fix: pin both buffers.
#include "kernels/arithmetic.cuh"
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const auto host_zeros = is_slow(argc, argv) ? pageable_zeros<float> : pinned_zeros<float>;
    const int STREAMS = 3, CHUNKS = 18;
    const size_t COUNT = 8 << 20, BYTES = COUNT * sizeof(float);
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    float *input = host_zeros(CHUNKS * COUNT), *output = host_zeros(CHUNKS * COUNT);
    float *buffers[STREAMS];
    for (float *&buffer : buffers)
        buffer = device_zeros<float>(COUNT);
    load_kernel(iterate);
    read_back(buffers[0]);

    const double start = begin_measured();
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        cudaStream_t stream = streams[chunk % STREAMS];
        float *device = buffers[chunk % STREAMS];
        float *in = input + chunk * COUNT, *out = output + chunk * COUNT;
        CHECK(cudaMemcpyAsync(device, in, BYTES, TO_DEVICE, stream)); // CULPRIT pageable-copy
        iterate<<<COUNT / 256, 256, 0, stream>>>(device, COUNT, 2000);
        CHECK(cudaMemcpyAsync(out, device, BYTES, TO_HOST, stream)); // CULPRIT pageable-copy
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    EXPECT(output[CHUNKS * COUNT - 1] > 200);
}
