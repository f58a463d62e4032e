// The CUDA side of tests/benchmarks/overhead.py. It stays alive between turns, so that differently
// traced copies can alternate quickly: each line read from REQUESTS names a workload, and is
// answered by one line of JSON on REPLIES.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace
{

// CUDA holds the host once about 1,000 operations are queued. Batches stay below that, so that
// they time the call and not the GPU.
constexpr int BATCH = 500;
constexpr int WARM_UP_BATCHES = 2;
constexpr int STACK_DEPTH = 12;
constexpr int THREADS = 8;
constexpr int GRAPH_KERNELS = 10, LONG_GRAPH_KERNELS = 200;
constexpr size_t COPY_BYTES = 256;

void require(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    std::fprintf(stderr, "overhead_workloads: %s\n", cudaGetErrorString(status));
    std::_Exit(EXIT_FAILURE);
}

double now_us()
{
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
}

__global__ void empty_kernel()
{
}

__global__ void increment(unsigned *output, const unsigned *input, unsigned count)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        output[i] = input[i] + 1;
}

__device__ unsigned long long device_ns()
{
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__global__ void timed_kernel(unsigned microseconds)
{
    const unsigned long long end = device_ns() + microseconds * 1000ULL;
    while (device_ns() < end) {
    }
}

// Calls `call` from DEPTH frames further down the stack.
template <int DEPTH, typename Call> __attribute__((noinline)) void nested(const Call &call)
{
    if constexpr (DEPTH == 1)
        call();
    else
        nested<DEPTH - 1>(call);
    asm volatile("" ::: "memory"); // no tail call
}

void launch_deep(cudaStream_t stream)
{
    nested<STACK_DEPTH>([=] { empty_kernel<<<1, 1, 0, stream>>>(); });
}

// Different stacks of one size that end at the same call: a cache of stacks has to look
// at outer frames to tell them apart.
template <int CALLER> __attribute__((noinline)) void launch_from(cudaStream_t stream)
{
    launch_deep(stream);
    asm volatile("" ::"r"(CALLER) : "memory"); // neither a tail call nor merged with its twins
}

struct Resources {
    cudaStream_t streams[THREADS];
    cudaGraphExec_t graph, long_graph;
    unsigned *pinned;
    unsigned *device;
    unsigned *output;

    Resources()
    {
        for (cudaStream_t &stream : streams)
            require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        require(cudaMallocHost(&pinned, COPY_BYTES));
        require(cudaMalloc(&device, COPY_BYTES));
        require(cudaMalloc(&output, COPY_BYTES));
        graph = make_chain(GRAPH_KERNELS);
        long_graph = make_chain(LONG_GRAPH_KERNELS);
    }

    cudaGraphExec_t make_chain(int kernels) const
    {
        cudaGraph_t captured;
        cudaGraphExec_t chain;
        require(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeThreadLocal));
        for (int i = 0; i < kernels; i++)
            launch_deep(streams[0]);
        require(cudaStreamEndCapture(streams[0], &captured));
        require(cudaGraphInstantiate(&chain, captured));
        require(cudaGraphDestroy(captured));
        return chain;
    }
};

struct Timing {
    double median_us; // of the batches, without the wait for the GPU after each
    double mean_us;   // of the whole turn, with every wait and stall
    long operations;  // warm-up included
};

// `batch` returns how many operations it made.
template <typename Batch> Timing measure(int batches, const Batch &batch)
{
    auto drain = [] {
        require(cudaGetLastError());
        require(cudaDeviceSynchronize());
    };
    long untimed = 0;
    for (int i = 0; i < WARM_UP_BATCHES; i++) {
        untimed += batch();
        drain();
    }
    std::vector<double> samples(batches);
    long timed = 0;
    const double start = now_us();
    for (double &sample : samples) {
        const double batch_start = now_us();
        const int operations = batch();
        sample = (now_us() - batch_start) / operations;
        timed += operations;
        drain();
    }
    const double mean = (now_us() - start) / timed;
    std::sort(samples.begin(), samples.end());
    return {samples[batches / 2], mean, timed + untimed};
}

template <typename Operation> Timing measure_each(int batches, int size, const Operation &operation)
{
    return measure(batches, [&] {
        for (int i = 0; i < size; i++)
            operation(i);
        return size;
    });
}

Timing launches(const Resources &gpu)
{
    return measure_each(60, BATCH, [&](int) { launch_deep(gpu.streams[0]); });
}

Timing launches_with_buffers(const Resources &gpu)
{
    return measure_each(60, BATCH, [&](int) {
        nested<STACK_DEPTH>(
            [&] { increment<<<1, 1, 0, gpu.streams[0]>>>(gpu.output, gpu.device, 1); });
    });
}

Timing launches_from_many_callers(const Resources &gpu)
{
    static void (*const callers[])(cudaStream_t) = {
        launch_from<0>, launch_from<1>, launch_from<2>, launch_from<3>,
        launch_from<4>, launch_from<5>, launch_from<6>, launch_from<7>,
    };
    return measure_each(30, BATCH, [&](int i) { callers[i % std::size(callers)](gpu.streams[0]); });
}

Timing copies(const Resources &gpu)
{
    return measure_each(30, BATCH, [&](int) {
        nested<STACK_DEPTH>([&] {
            require(cudaMemcpyAsync(gpu.device, gpu.pinned, COPY_BYTES, cudaMemcpyHostToDevice,
                                    gpu.streams[0]));
        });
    });
}

// The host reads the result, which sets off any watchpoint on it.
Timing downloads_with_sync(const Resources &gpu)
{
    return measure_each(50, 100, [&](int) {
        nested<STACK_DEPTH>([&] {
            require(cudaMemcpyAsync(gpu.pinned, gpu.device, COPY_BYTES, cudaMemcpyDeviceToHost,
                                    gpu.streams[0]));
            require(cudaStreamSynchronize(gpu.streams[0]));
            asm volatile("" ::"r"(*gpu.pinned));
        });
    });
}

Timing launches_with_sync(const Resources &gpu)
{
    return measure_each(50, 100, [&](int) {
        launch_deep(gpu.streams[0]);
        nested<STACK_DEPTH>([&] { require(cudaStreamSynchronize(gpu.streams[0])); });
    });
}

// A small one fits in a block that the other buffers keep alive. A large one is mapped each time.
template <size_t BYTES> Timing allocations(const Resources &)
{
    return measure_each(20, 50, [&](int) {
        nested<STACK_DEPTH>([&] {
            void *memory;
            require(cudaMalloc(&memory, BYTES));
            require(cudaFree(memory));
        });
    });
}

// Wall time over the launches of all threads. They spin between batches, as waking is slow.
Timing launches_on_threads(const Resources &gpu)
{
    constexpr int PER_THREAD = BATCH / 2;
    constexpr int STOP = -1;
    std::atomic<int> released{0};
    std::atomic<int> running{0};
    std::vector<std::thread> threads;
    for (cudaStream_t stream : gpu.streams) {
        threads.emplace_back([&, stream] {
            for (int finished = 0;; finished++) {
                while (released == finished)
                    std::this_thread::yield();
                if (released == STOP)
                    return;
                for (int i = 0; i < PER_THREAD; i++)
                    launch_deep(stream);
                require(cudaGetLastError());
                running--;
            }
        });
    }
    const Timing timing = measure(15, [&] {
        running = THREADS;
        released++;
        while (running > 0)
            std::this_thread::yield();
        return THREADS * PER_THREAD;
    });
    released = STOP;
    for (std::thread &thread : threads)
        thread.join();
    return timing;
}

Timing graph_replays(const Resources &gpu)
{
    return measure_each(40, BATCH / GRAPH_KERNELS, [&](int) {
        nested<STACK_DEPTH>([&] { require(cudaGraphLaunch(gpu.graph, gpu.streams[0])); });
    });
}

// The GPU sets the pace here unless a tracer slows the host, so its time belongs to the batch.
Timing long_graph_replays(const Resources &gpu)
{
    constexpr int REPLAYS = 100;
    return measure_each(7, REPLAYS, [&](int i) {
        nested<STACK_DEPTH>([&] { require(cudaGraphLaunch(gpu.long_graph, gpu.streams[0])); });
        if (i == REPLAYS - 1)
            require(cudaStreamSynchronize(gpu.streams[0]));
    });
}

Timing polls(const Resources &gpu)
{
    return measure(20, [&] {
        timed_kernel<<<1, 1, 0, gpu.streams[0]>>>(2000);
        int count = 0;
        cudaError_t status = cudaErrorNotReady;
        for (; status == cudaErrorNotReady; count++)
            nested<STACK_DEPTH>([&] { status = cudaStreamQuery(gpu.streams[0]); });
        require(status);
        return count;
    });
}

// The GPU sets the pace here, so its time belongs to the batch.
Timing long_kernels(const Resources &gpu)
{
    constexpr int KERNELS = 50;
    return measure_each(11, KERNELS, [&](int i) {
        nested<STACK_DEPTH>([&] { timed_kernel<<<1, 1, 0, gpu.streams[0]>>>(100); });
        if (i == KERNELS - 1)
            require(cudaStreamSynchronize(gpu.streams[0]));
    });
}

// The host sets the pace here, in code of its own: milliseconds of it for each launch.
Timing host_bound_steps(const Resources &gpu)
{
    static unsigned long state = 1;
    return measure_each(9, 4, [&](int) {
        nested<STACK_DEPTH>([] {
            for (int i = 0; i < 3'000'000; i++) {
                state = state * 6364136223846793005UL + 1;
                asm volatile("" : "+r"(state));
            }
        });
        launch_deep(gpu.streams[0]);
    });
}

struct Stage {
    static constexpr int CALLS = 5, INCREMENTS = 3;
    unsigned count;
    unsigned *input, *result; // pinned
    unsigned *front, *back;

    explicit Stage(size_t bytes) : count(bytes / sizeof(unsigned))
    {
        require(cudaMallocHost(&input, bytes));
        require(cudaMallocHost(&result, bytes));
        require(cudaMalloc(&front, bytes));
        require(cudaMalloc(&back, bytes));
        std::fill_n(input, count, 0);
        std::fill_n(result, count, 0);
    }
    bool is_right() const
    {
        return result[0] == input[0] + INCREMENTS &&
               result[count - 1] == input[count - 1] + INCREMENTS;
    }
};

template <int NUMBER> __attribute__((noinline)) void issue(const Stage &stage, cudaStream_t stream)
{
    const size_t bytes = stage.count * sizeof(unsigned);
    const unsigned blocks = (stage.count + 255) / 256;
    require(cudaMemcpyAsync(stage.front, stage.input, bytes, cudaMemcpyHostToDevice, stream));
    increment<<<blocks, 256, 0, stream>>>(stage.back, stage.front, stage.count);
    increment<<<blocks, 256, 0, stream>>>(stage.front, stage.back, stage.count);
    increment<<<blocks, 256, 0, stream>>>(stage.back, stage.front, stage.count);
    require(cudaMemcpyAsync(stage.result, stage.back, bytes, cudaMemcpyDeviceToHost, stream));
    asm volatile("" ::"r"(NUMBER) : "memory"); // not merged with its twins
}

template <int... NUMBERS>
void run_stages(const std::vector<Stage> &stages, cudaStream_t stream, unsigned iteration,
                std::integer_sequence<int, NUMBERS...>)
{
    static void (*const issuers[])(const Stage &, cudaStream_t) = {issue<NUMBERS>...};
    for (size_t i = 0; i < stages.size(); i++) {
        const Stage &stage = stages[i];
        // A quarter of the uploads repeat, which makes a tracer hash them whole.
        if (i % 4 != 1)
            stage.input[0] = stage.input[stage.count - 1] = iteration;
        issuers[i](stage, stream);
        require(cudaStreamSynchronize(stream));
        require(stage.is_right() ? cudaSuccess : cudaErrorUnknown);
    }
}

// 120 launches, 40 uploads and 40 downloads, each from a call site of its own. There is no warm-up,
// since a site's first calls cost a tracer most: so only a process's first turn means anything.
Timing many_call_sites(const Resources &gpu)
{
    constexpr int STAGES = 40, ITERATIONS = 200, SIZES = 18; // from 8 B to 1 MiB
    std::vector<Stage> stages;
    for (int i = 0; i < STAGES; i++)
        stages.emplace_back(size_t{8} << i % SIZES);
    const double start = now_us();
    for (int iteration = 0; iteration < ITERATIONS; iteration++)
        nested<STACK_DEPTH>([&] {
            run_stages(stages, gpu.streams[0], iteration,
                       std::make_integer_sequence<int, STAGES>());
        });
    require(cudaGetLastError());
    const long operations = ITERATIONS * STAGES * Stage::CALLS;
    const double mean = (now_us() - start) / operations;
    return {mean, mean, operations};
}

const std::map<std::string, Timing (*)(const Resources &)> WORKLOADS = {
    {"launch", launches},
    {"launch-buffers", launches_with_buffers},
    {"launch-callers", launches_from_many_callers},
    {"copy", copies},
    {"download-sync", downloads_with_sync},
    {"launch-sync", launches_with_sync},
    {"allocate-small", allocations<256>},
    {"allocate-large", allocations<(4 << 20)>},
    {"launch-threads", launches_on_threads},
    {"graph", graph_replays},
    {"graph-200", long_graph_replays},
    {"poll", polls},
    {"kernel-100us", long_kernels},
    {"host-bound", host_bound_steps},
    {"sites", many_call_sites},
};

long peak_rss_kib()
{
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3) {
        std::fprintf(stderr, "usage: echo launch | %s /dev/stdin /dev/stdout\n", argv[0]);
        return EXIT_FAILURE;
    }
    std::ifstream requests(argv[1]);
    std::ofstream replies(argv[2]);
    if (!requests || !replies) {
        std::perror(requests ? argv[2] : argv[1]);
        return EXIT_FAILURE;
    }
    const Resources gpu;
    cudaDeviceProp device;
    require(cudaGetDeviceProperties(&device, 0));
    replies << R"({"pid": )" << getpid() << R"(, "gpu": ")" << device.name << "\"}" << std::endl;

    for (std::string name; std::getline(requests, name);) {
        const auto workload = WORKLOADS.find(name);
        if (workload == WORKLOADS.end()) {
            std::fprintf(stderr, "overhead_workloads: no workload is named '%s'\n", name.c_str());
            return EXIT_FAILURE;
        }
        const Timing timing = workload->second(gpu);
        replies << R"({"median_us": )" << timing.median_us << R"(, "mean_us": )" << timing.mean_us
                << R"(, "operations": )" << timing.operations << R"(, "peak_rss_kib": )"
                << peak_rss_kib() << "}" << std::endl;
    }
}
