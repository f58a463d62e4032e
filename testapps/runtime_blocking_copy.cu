// Each frame is fetched with cudaMemcpy, so the host cannot decode the next one while the kernel
// runs. The buffer is already pinned. Fix: cudaMemcpyAsync, and one wait at the end.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int FRAMES = 24, PIXELS = 1 << 16, BYTES = PIXELS * sizeof(int);
    int *frame = device_zeros<int>(PIXELS), *film = pinned_zeros<int>(FRAMES * PIXELS);
    spin<<<1, 32>>>(10);
    CHECK(cudaMemcpy(film, frame, BYTES, TO_HOST));

    const double start = begin_measured();
    for (int i = 0; i < FRAMES; i++) {
        host_work(2); // decodes a frame, which needs no earlier result
        spin<<<1, 32>>>(3000, frame);
        if (slow)
            CHECK(cudaMemcpy(film + i * PIXELS, frame, BYTES, TO_HOST)); // CULPRIT blocking-copy
        else
            CHECK(cudaMemcpyAsync(film + i * PIXELS, frame, BYTES, TO_HOST));
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (int i = 0; i < FRAMES; i++)
        EXPECT(film[i * PIXELS] == i + 1);
}
