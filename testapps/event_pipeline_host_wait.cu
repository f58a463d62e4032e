// Upload, compute and download each have a stream, linked by events over a ring of buffers. One
// link is made on the host, so the next upload is issued too late. Fix: cudaStreamWaitEvent.
#include "kernels/arithmetic.cuh"
#include "testapps/testapp.h"

constexpr int SLOTS = 3, CHUNKS = 128, ROUNDS = 3000;
constexpr size_t COUNT = 4 << 20, BYTES = COUNT * sizeof(float);

struct Slot {
    float *device = device_zeros<float>(COUNT), *result = pinned_zeros<float>(COUNT);
    cudaEvent_t uploaded = make_event(), computed = make_event(), downloaded = make_event();
};

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    cudaStream_t upload = make_stream(), compute = make_stream(), download = make_stream();
    const float *input = pinned_zeros<float>(COUNT);
    const Slot slots[SLOTS];
    load_kernel(iterate);
    CHECK(cudaMemcpyAsync(slots[0].device, input, BYTES, TO_DEVICE, upload));
    CHECK(cudaMemcpyAsync(slots[1].result, slots[1].device, BYTES, TO_HOST, download));
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        const Slot &slot = slots[chunk % SLOTS];
        CHECK(cudaStreamWaitEvent(upload, slot.downloaded));
        CHECK(cudaMemcpyAsync(slot.device, input, BYTES, TO_DEVICE, upload));
        CHECK(cudaEventRecord(slot.uploaded, upload));
        CHECK(cudaStreamWaitEvent(compute, slot.uploaded));
        iterate<<<COUNT / 256, 256, 0, compute>>>(slot.device, COUNT, ROUNDS);
        CHECK(cudaEventRecord(slot.computed, compute));
        if (slow)
            CHECK(cudaEventSynchronize(slot.computed)); // CULPRIT blocking-sync
        else
            CHECK(cudaStreamWaitEvent(download, slot.computed));
        CHECK(cudaMemcpyAsync(slot.result, slot.device, BYTES, TO_HOST, download));
        CHECK(cudaEventRecord(slot.downloaded, download));
    }
    CHECK(cudaStreamSynchronize(download));
    end_measured(start);

    for (const Slot &slot : slots)
        EXPECT(fabs(slot.result[COUNT - 1] - 250 * (1 - pow(0.999, ROUNDS))) < 0.5);
}
