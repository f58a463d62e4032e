// A program that uses only the driver API fetches each result with cuMemcpyDtoH, so it cannot
// prepare the next chunk while the kernel runs. The buffer is pinned. Fix: cuMemcpyDtoHAsync.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int CHUNKS = 20;
    const size_t BYTES = 1 << 20;
    CUcontext context;
    CHECK(cuDevicePrimaryCtxRetain(&context, first_device()));
    CHECK(cuCtxSetCurrent(context));
    const SpinQueue queue;
    CUdeviceptr device;
    char *host;
    CHECK(cuMemAlloc(&device, BYTES));
    CHECK(cuMemsetD8(device, 9, BYTES));
    CHECK(cuMemAllocHost((void **)&host, CHUNKS * BYTES));
    CHECK(cuMemcpyDtoHAsync(host, device, BYTES, queue.stream));
    CHECK(cuCtxSynchronize());
    memset(host, 0, CHUNKS * BYTES);

    const double start = begin_measured();
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        host_work(3); // parses the next chunk, which needs no earlier result
        queue.launch(3000);
        if (slow)
            CHECK(cuMemcpyDtoH(host + chunk * BYTES, device, BYTES)); // CULPRIT blocking-copy
        else
            CHECK(cuMemcpyDtoHAsync(host + chunk * BYTES, device, BYTES, queue.stream));
    }
    CHECK(cuCtxSynchronize());
    end_measured(start);

    for (int chunk = 0; chunk < CHUNKS; chunk++)
        EXPECT(host[chunk * BYTES] == 9);
}
