// Batches of signals are uploaded, transformed, integrated and downloaded on four streams, but the
// plans were never given a stream, so every FFT is a barrier. Fix: cufftSetStream.
#include "testapps/testapp.h"
#include <cufft.h>

constexpr int STREAMS = 4, BATCHES = 96, SIGNALS = 512, LENGTH = 4096, COUNT = SIGNALS * LENGTH;
constexpr size_t BYTES = COUNT * sizeof(cufftComplex);

// One thread for each spectrum, as every bin depends on the one before.
__global__ void cumulative_power(cufftComplex *spectra)
{
    cufftComplex *bins = spectra + (blockIdx.x * blockDim.x + threadIdx.x) * LENGTH;
    float total = 0;
    for (int k = 0; k < LENGTH; k++) {
        const float power = bins[k].x * bins[k].x + bins[k].y * bins[k].y;
        total += power;
        bins[k] = {total, power};
    }
}

struct Lane {
    cudaStream_t stream;
    cufftHandle plan;
    cufftComplex *device, *result;
};

static void analyse(const Lane &lane, const cufftComplex *signals)
{
    cufftComplex *data = lane.device;
    CHECK(cudaMemcpyAsync(data, signals, BYTES, TO_DEVICE, lane.stream));
    CHECK(cufftExecC2C(lane.plan, data, data, CUFFT_FORWARD)); // CULPRIT default-stream
    cumulative_power<<<SIGNALS / 128, 128, 0, lane.stream>>>(data);
    CHECK(cudaMemcpyAsync(lane.result, data, BYTES, TO_HOST, lane.stream));
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    cufftComplex *impulses = pinned_zeros<cufftComplex>(COUNT);
    for (int i = 0; i < COUNT; i += LENGTH)
        impulses[i].x = 1;
    std::vector<Lane> lanes;
    for (cudaStream_t stream : make_streams(STREAMS, cudaStreamDefault)) {
        cufftHandle plan;
        CHECK(cufftPlan1d(&plan, LENGTH, CUFFT_C2C, SIGNALS));
        if (!slow)
            CHECK(cufftSetStream(plan, stream));
        lanes.push_back(
            {stream, plan, device_zeros<cufftComplex>(COUNT), pinned_zeros<cufftComplex>(COUNT)});
        analyse(lanes.back(), impulses);
    }
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int batch = 0; batch < BATCHES; batch++)
        analyse(lanes[batch % STREAMS], impulses);
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (const Lane &lane : lanes)
        EXPECT(fabsf(lane.result[COUNT - 1].x - LENGTH) < 1);
}
