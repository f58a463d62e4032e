// A 2 ms logging callback sits in the compute stream after each kernel, and the next kernel cannot
// start until it returns. Fix: queue the callback on a side stream behind an event.
#include "testapps/testapp.h"
#include <atomic>

static std::atomic<int> logged;

static void CUDART_CB write_log(void *)
{
    host_work(2);
    logged++;
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STEPS = 24;
    cudaStream_t compute = make_stream(), side = make_stream();
    cudaEvent_t finished = make_event();
    CHECK(cudaLaunchHostFunc(side, write_log, nullptr)); // starts the driver's callback thread
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int step = 0; step < STEPS; step++) {
        spin<<<1, 32, 0, compute>>>(3000);
        if (!slow) {
            CHECK(cudaEventRecord(finished, compute));
            CHECK(cudaStreamWaitEvent(side, finished));
        }
        cudaStream_t stream = slow ? compute : side;
        CHECK(cudaLaunchHostFunc(stream, write_log, nullptr)); // CULPRIT host-function
    }
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    EXPECT(logged == STEPS + 1);
}
