// What a tracer must live through on a real driver. Every scenario begins with LAUNCHES finished
// launches of `routine`; what it adds uses `special`, so that a trace tells the two apart.
#include "testapps/testapp.h"
#include <csignal>
#include <cuda_profiler_api.h>
#include <thread>
#include <unistd.h>

constexpr int LAUNCHES = 10;

__global__ void routine()
{
    spin_for(100);
}

__global__ void special(unsigned us)
{
    spin_for(us);
}

static void run_routine(cudaStream_t stream)
{
    for (int launch = 0; launch < LAUNCHES; launch++)
        routine<<<1, 1, 0, stream>>>();
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(stream));
}

// Long enough for a tracer's periodic flush.
static void linger()
{
    usleep(1200000);
}

static void be_killed_in_a_wait()
{
    special<<<1, 1>>>(2000000);
    std::thread([] {
        linger();
        raise(SIGKILL);
    }).detach();
    CHECK(cudaDeviceSynchronize());
}

static void use_after_reset()
{
    CHECK(cudaDeviceReset());
    special<<<1, 1>>>(100);
    CHECK(cudaDeviceSynchronize());
}

// One unsafe call by the tracer, on any thread, would invalidate a capture in global mode.
static void work_during_capture()
{
    cudaStream_t captured = make_stream(), other = make_stream();
    cudaGraph_t graph;
    load_kernel(special);
    CHECK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    special<<<1, 1, 0, captured>>>(100);
    std::thread([=] {
        special<<<1, 1, 0, other>>>(100);
        CHECK(cudaGetLastError());
        linger();
    }).join();
    CHECK(cudaStreamEndCapture(captured, &graph));
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, captured));
    CHECK(cudaDeviceSynchronize());
}

static void profile_a_part()
{
    CHECK(cudaProfilerStart());
    special<<<1, 1>>>(100);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaProfilerStop());
    run_routine(0);
}

static const struct {
    const char *name;
    void (*run)();
} SCENARIOS[] = {
    {"return", [] {}},
    {"abort", [] { linger(), abort(); }},
    {"segv", [] { linger(), raise(SIGSEGV); }},
    {"kill", [] { linger(), raise(SIGKILL); }},
    {"_exit", [] { linger(), _exit(3); }},
    {"exec", [] { linger(), execlp("true", "true", nullptr); }},
    {"hang", be_killed_in_a_wait},
    {"in-flight", [] { special<<<1, 1>>>(300000); }},
    {"reset", use_after_reset},
    {"capture", work_during_capture},
    {"profiler", profile_a_part},
};

int main(int argc, char **argv)
{
    for (const auto &scenario : SCENARIOS)
        if (argc == 2 && !strcmp(argv[1], scenario.name)) {
            run_routine(0);
            puts("launched");
            fflush(stdout);
            scenario.run();
            CHECK(cudaGetLastError());
            return 0;
        }
    fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
    return 2;
}
