// Neighbouring 1 KB cache pages are uploaded with one call each, from pinned memory, so the cost
// per call dwarfs the transfer itself. Fix: one copy for the whole run of pages.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const size_t PAGE = 1024, LAYER = 2048 * PAGE, TOTAL = 10 * LAYER;
    const size_t bytes = slow ? PAGE : LAYER;
    cudaStream_t stream = make_stream();
    char *device = device_zeros<char>(TOTAL), *host = pinned_zeros<char>(TOTAL);
    CHECK(cudaMemcpyAsync(device, host, TOTAL, TO_DEVICE, stream));
    CHECK(cudaDeviceSynchronize());
    memset(host, 5, TOTAL);

    const double start = begin_measured();
    for (size_t layer = 0; layer < TOTAL; layer += LAYER) {
        for (size_t at = layer; at < layer + LAYER; at += bytes) {
            char *to = device + at, *from = host + at;
            CHECK(cudaMemcpyAsync(to, from, bytes, TO_DEVICE, stream)); // CULPRIT small-copies
        }
        spin<<<1, 32, 0, stream>>>(500);
    }
    CHECK(cudaStreamSynchronize(stream));
    end_measured(start);

    EXPECT(read_back(device + TOTAL - 1) == 5);
}
