// What a tracer must live through on a real driver. Every scenario begins with LAUNCHES finished
// launches of `routine`; what it adds uses `special`, so that a trace tells the two apart.
#include "testapps/testapp.h"
#include <atomic>
#include <csignal>
#include <cuda_profiler_api.h>
#include <pthread.h>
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

// The GPU always has work: one kernel at a time, or a queue that was filled at the start. The
// program says how many had finished, and dies.
static void die_at_work(bool queued)
{
    constexpr int KERNELS = 1000, BEFORE_DEATH = 600;
    volatile int *finished = pinned_zeros<int>(1);
    for (int launch = 0; launch < (queued ? KERNELS : BEFORE_DEATH); launch++) {
        spin<<<1, 1>>>(1000, (int *)finished);
        if (!queued)
            CHECK(cudaDeviceSynchronize());
    }
    while (*finished < BEFORE_DEATH) {
    }
    raise(SIGKILL);
}

// Many short kernels, and then few long ones.
static void die_after_slowing_down()
{
    for (int launch = 0; launch < 50000; launch++)
        special<<<1, 1>>>(0);
    die_at_work(false);
}

__global__ void write_to(int *address)
{
    *address = 1;
}

static void fault()
{
    for (int launch = 0; launch < 300; launch++) {
        spin<<<1, 1>>>(1000);
        CHECK(cudaDeviceSynchronize());
    }
    write_to<<<1, 1>>>(nullptr);
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    exit(6);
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

__global__ void add_multiple(int *sum, const int *term, int factor)
{
    *sum += factor * *term;
}

// The tracer asks the driver about the first launches from each stack, from within CUPTI's
// callbacks. Here those questions meet other threads' captures, allocations and instantiations.
namespace crowd
{

constexpr int WORKERS = 8, ROUNDS = 16, PATH_BITS = 7, LAUNCHES_PER_STACK = 8;
static_assert(WORKERS * ROUNDS <= 1 << PATH_BITS);

// While a global capture is open, no thread may allocate, free or wait for the GPU.
static pthread_barrier_t barrier;

static void meet()
{
    pthread_barrier_wait(&barrier);
}

struct Sum {
    cudaStream_t stream;
    int *total, *term;

    explicit Sum(cudaStream_t stream) : stream(stream)
    {
        const int zero = 0, one = 1;
        CHECK(cudaMalloc(&total, sizeof *total));
        CHECK(cudaMalloc(&term, sizeof *term));
        CHECK(cudaMemcpyAsync(total, &zero, sizeof zero, TO_DEVICE, stream));
        CHECK(cudaMemcpyAsync(term, &one, sizeof one, TO_DEVICE, stream));
        CHECK(cudaStreamSynchronize(stream));
    }
    void check_and_free(int expected) const
    {
        int found;
        CHECK(cudaMemcpyAsync(&found, total, sizeof found, TO_HOST, stream));
        CHECK(cudaStreamSynchronize(stream));
        EXPECT(found == expected);
        CHECK(cudaFree(total));
        CHECK(cudaFree(term));
        CHECK(cudaGetLastError());
    }
};

// Each bit of the path picks one of two calls, so each path has a stack of its own.
__attribute__((noinline)) static void add_by_path(const Sum &sum, int factor, int path, int bits)
{
    if (bits == 0) {
        for (int launch = 0; launch < LAUNCHES_PER_STACK; launch++)
            add_multiple<<<1, 1, 0, sum.stream>>>(sum.total, sum.term, factor);
        CHECK(cudaGetLastError());
    } else if (path & 1) {
        add_by_path(sum, factor, path >> 1, bits - 1);
        asm volatile("" ::"i"(1) : "memory"); // neither a tail call nor merged with its twin
    } else {
        add_by_path(sum, factor, path >> 1, bits - 1);
        asm volatile("" ::"i"(0) : "memory");
    }
}

static void work(int worker, cudaStream_t stream)
{
    for (int round = 0; round < ROUNDS; round++) {
        const int path = round * WORKERS + worker;
        const Sum sum(stream);
        meet(); // a capture may begin
        meet(); // it has begun
        add_by_path(sum, path, path, PATH_BITS);
        meet(); // it may end
        meet(); // it has ended
        add_by_path(sum, 1, path, PATH_BITS);
        sum.check_and_free(LAUNCHES_PER_STACK * (path + 1));
    }
}

static void capture_and_launch(cudaStream_t stream)
{
    for (int round = 0; round < ROUNDS; round++) {
        const Sum sum(stream);
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        meet();
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        meet();
        add_by_path(sum, round + 1, round, PATH_BITS);
        meet();
        CHECK(cudaStreamEndCapture(stream, &graph));
        meet();
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaGraphLaunch(executable, stream));
        sum.check_and_free(LAUNCHES_PER_STACK * (round + 1));
        CHECK(cudaGraphExecDestroy(executable));
        CHECK(cudaGraphDestroy(graph));
    }
}

static void run()
{
    const auto streams = make_streams(WORKERS + 1, cudaStreamNonBlocking);
    load_kernel(add_multiple);
    CHECK(pthread_barrier_init(&barrier, nullptr, WORKERS + 1));
    std::vector<std::thread> workers;
    for (int worker = 0; worker < WORKERS; worker++)
        workers.emplace_back(work, worker, streams[worker]);
    capture_and_launch(streams[WORKERS]);
    for (std::thread &worker : workers)
        worker.join();
}

} // namespace crowd

__global__ void increment(int *values, unsigned us)
{
    spin_for(us);
    values[threadIdx.x]++;
}

// A graph that uploads, works for 100 us and 300 us, and downloads.
struct Round {
    static constexpr size_t VALUES = 1 << 20;
    cudaStream_t stream = make_stream();
    int *host = pinned_zeros<int>(VALUES), *device, count = 0;
    cudaGraphExec_t executable;

    Round()
    {
        cudaGraph_t graph;
        CHECK(cudaMalloc(&device, VALUES * sizeof *device));
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        CHECK(cudaMemcpyAsync(device, host, VALUES * sizeof *host, TO_DEVICE, stream));
        increment<<<1, 1, 0, stream>>>(device, 100);
        special<<<1, 1, 0, stream>>>(300);
        CHECK(cudaMemcpyAsync(host, device, VALUES * sizeof *host, TO_HOST, stream));
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaGraphDestroy(graph));
    }
    ~Round()
    {
        CHECK(cudaGraphExecDestroy(executable));
    }
    void run(int times)
    {
        for (int launch = 0; launch < times; launch++) {
            CHECK(cudaGraphLaunch(executable, stream));
            CHECK(cudaStreamSynchronize(stream));
            EXPECT(*host == ++count);
        }
    }
};

static void launch_graphs()
{
    Round().run(100);
    Round().run(100);
}

// More records pass than CUPTI has places for, while a graph whose nodes were timed goes on.
static void launch_graph_among_kernels()
{
    cudaStream_t stream = make_stream(), other = make_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int node = 0; node < 200; node++)
        special<<<1, 1, 0, stream>>>(0);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int round = 0; round < 2000; round++) {
        for (int launch = 0; launch < (round < 300 ? 0 : 200); launch++)
            spin<<<1, 1, 0, other>>>(0);
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaDeviceSynchronize());
    }
}

// Graphs are made and launched while the tracer switches between nodes and wholes for others.
static void launch_graphs_on_threads()
{
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 4; thread++)
        threads.emplace_back([] {
            for (int graph = 0; graph < 2; graph++)
                Round().run(60);
        });
    threads.emplace_back([] {
        cudaStream_t stream = make_stream();
        for (int batch = 0; batch < 100; batch++)
            run_routine(stream);
    });
    for (std::thread &thread : threads)
        thread.join();
}

// Many graphs of kernels and copies are made, so that some are while CUPTI flushes.
static void make_graphs_with_copies()
{
    constexpr int GRAPHS = 300, STEPS = 64;
    cudaStream_t stream = make_stream();
    int *counts = device_zeros<int>(2), *host = pinned_zeros<int>(1);
    const auto steps = [&] {
        for (int step = 0; step < STEPS; step++) {
            increment<<<1, 1, 0, stream>>>(counts, 0);
            CHECK(cudaMemcpyAsync(counts + 1, counts, sizeof *counts, cudaMemcpyDeviceToDevice,
                                  stream));
        }
    };
    for (int made = 1; made <= GRAPHS; made++) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        steps();
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
        steps();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaMemcpyAsync(host, counts + 1, sizeof *host, TO_HOST, stream));
        CHECK(cudaStreamSynchronize(stream));
        EXPECT(*host == 2 * STEPS * made);
    }
}

static void say_pid()
{
    printf("%d\n", getpid());
    fflush(stdout);
}

// Once for each empty line of its input.
static void make_graphs_on_demand()
{
    for (say_pid(); getchar() != EOF; say_pid())
        make_graphs_with_copies();
}

// Until its input ends.
static void serve()
{
    static std::atomic<bool> is_ending;
    Round round;
    std::thread worker([&] {
        for (cudaStream_t stream = make_stream(); !is_ending; run_routine(stream))
            round.run(1);
    });
    say_pid();
    while (getchar() != EOF) {
    }
    is_ending = true;
    worker.join();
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
    {"die-at-work", [] { die_at_work(false); }},
    {"die-with-a-queue", [] { die_at_work(true); }},
    {"die-after-slowing-down", die_after_slowing_down},
    {"fault", fault},
    {"hang", be_killed_in_a_wait},
    {"in-flight", [] { special<<<1, 1>>>(300000); }},
    {"reset", use_after_reset},
    {"capture", work_during_capture},
    {"profiler", profile_a_part},
    {"crowd", crowd::run},
    {"graphs", launch_graphs},
    {"graph-among-kernels", launch_graph_among_kernels},
    {"graphs-on-threads", launch_graphs_on_threads},
    {"graphs-with-copies", make_graphs_with_copies},
    {"graphs-on-demand", make_graphs_on_demand},
    {"server", serve},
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
