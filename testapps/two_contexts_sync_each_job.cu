// A driver API program serves two tenants, each in a context of its own, and waits for every job
// before it prepares the next. Fix: wait for each context once, at the end.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int JOBS = 24;
    const CUdevice device = first_device();
    CUcontext contexts[2];
    std::vector<SpinQueue> queues;
    for (CUcontext &context : contexts) {
        CHECK(cuCtxCreate(&context, nullptr, 0, device));
        queues.emplace_back();
    }

    const double start = begin_measured();
    for (int job = 0; job < JOBS; job++) {
        host_work(3); // longer than a kernel, so the contexts never compete for the GPU
        CHECK(cuCtxSetCurrent(contexts[job % 2]));
        queues[job % 2].launch(2000);
        if (slow)
            CHECK(cuCtxSynchronize()); // CULPRIT blocking-sync
    }
    for (CUcontext context : contexts) {
        CHECK(cuCtxSetCurrent(context));
        CHECK(cuCtxSynchronize());
    }
    end_measured(start);

    for (CUcontext context : contexts)
        CHECK(cuCtxDestroy(context));
}
