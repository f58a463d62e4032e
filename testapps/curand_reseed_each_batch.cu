// Reseeding a cuRAND generator makes its next call rebuild the state and wait for the whole device,
// which stalls unrelated streams. Fix: seed once.
#include "testapps/testapp.h"
#include <curand.h>

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STREAMS = 4, BATCHES = 24, COUNT = 1 << 16;
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    curandGenerator_t generators[STREAMS];
    float *noise[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        noise[i] = device_zeros<float>(COUNT);
        CHECK(curandCreateGenerator(&generators[i], CURAND_RNG_PSEUDO_DEFAULT));
        CHECK(curandSetStream(generators[i], streams[i]));
        CHECK(curandGenerateUniform(generators[i], noise[i], COUNT));
    }
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int batch = 0; batch < BATCHES; batch++) {
        const int i = batch % STREAMS;
        if (slow)
            CHECK(curandSetPseudoRandomGeneratorSeed(generators[i], 1000 + batch));
        CHECK(curandGenerateUniform(generators[i], noise[i], COUNT)); // CULPRIT implicit-sync
        spin<<<1, 32, 0, streams[i]>>>(5000);
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    EXPECT(read_back(noise[0] + COUNT - 1) > 0);
}
