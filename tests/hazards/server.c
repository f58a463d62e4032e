// A program that never ends by itself. It obeys a word on each line of its input, and answers each
// with a number.
#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>

#include "tests/hazards/hazards.h"

enum {
    LAUNCHES_PER_REQUEST = 10,
    CROWD = 4
};

static const struct standin_kernel slow_kernel = {"slow", 300 * MILLISECONDS};
static const struct standin_kernel long_kernel = {"long", 1500 * MILLISECONDS};
static cudaStream_t stream;
static _Thread_local char *pinned, *device;
static atomic_bool is_ending;

static void allocate_once(void)
{
    CHECK(pinned || (!cudaMallocHost((void **)&pinned, 64) && !cudaMalloc((void **)&device, 64)));
}

static long serve_request(void)
{
    allocate_once();
    nvtxRangePushA("request");
    CHECK(!cudaMemcpyAsync(device, pinned, 64, cudaMemcpyHostToDevice, stream));
    for (int i = 0; i < LAUNCHES_PER_REQUEST; i++)
        CHECK(!launch(&brief_kernel, stream));
    CHECK(!cudaStreamSynchronize(stream));
    nvtxRangePop();
    return 0;
}

// Returns by how much the process grew.
static long serve_many(void)
{
    long before = resident_bytes();
    for (int i = 0; i < 2000; i++)
        serve_request();
    return resident_bytes() - before;
}

static void *serve_until_end(void *unused)
{
    for (; !is_ending; usleep(4000))
        serve_request();
    return unused;
}

static pthread_t crowd[CROWD];
static int crowd_size;

static long start_crowd(void)
{
    while (crowd_size < CROWD)
        crowd[crowd_size++] = start_thread(serve_until_end, NULL);
    return 0;
}

static long queue_slow_kernel(void)
{
    return launch(&slow_kernel, stream);
}

static long begin_capture(void)
{
    return cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
}

static long end_capture(void)
{
    cudaGraph_t graph;
    CHECK(!launch(&brief_kernel, stream));
    return cudaStreamEndCapture(stream, &graph);
}

static cudaEvent_t long_kernel_ended;

static long queue_long_kernel(void)
{
    cudaStream_t own;
    CHECK(!cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
    CHECK(!cudaEventCreateWithFlags(&long_kernel_ended, cudaEventBlockingSync));
    CHECK(!launch(&long_kernel, own));
    return cudaEventRecord(long_kernel_ended, own);
}

// A call that outlasts the closing of one window and the opening of the next.
static void *wait_long(void *unused)
{
    CHECK(!cudaEventSynchronize(long_kernel_ended));
    while (!is_ending)
        usleep(1000);
    serve_request();
    return unused;
}

static long start_long_wait(void)
{
    crowd[crowd_size++] = start_thread(wait_long, NULL);
    return 0;
}

static long join_crowd(void)
{
    is_ending = true;
    while (crowd_size)
        CHECK(!pthread_join(crowd[--crowd_size], NULL));
    return 0;
}

static long ask_cupti(const char *name)
{
    return ((long (*)(void))dlsym(dlopen("libcupti.so.13", RTLD_NOW), name))();
}

static long count_enabled(void)
{
    return ask_cupti("standin_count_enabled");
}

static long count_kinds(void)
{
    return ask_cupti("standin_count_kinds");
}

static long times_peer_copies(void)
{
    return ask_cupti("standin_times_peer_copies");
}

static long fork_and_exit(void)
{
    pid_t child = fork();
    if (!child)
        exit(0);
    expect_success(child);
    return 0;
}

static long reuse_descriptors(void)
{
    plant_canaries();
    return 0;
}

static long check_descriptors(void)
{
    check_canaries();
    return 0;
}

static const struct {
    const char *word;
    long (*obey)(void);
} orders[] = {
    {"request\n", serve_request},   {"many\n", serve_many},        {"crowd\n", start_crowd},
    {"join\n", join_crowd},         {"slow\n", queue_slow_kernel}, {"wait\n", start_long_wait},
    {"begin\n", begin_capture},     {"end\n", end_capture},        {"enabled\n", count_enabled},
    {"recording\n", count_kinds},   {"fork\n", fork_and_exit},     {"plant\n", reuse_descriptors},
    {"check\n", check_descriptors}, {"long\n", queue_long_kernel}, {"peers\n", times_peer_copies},
};

// With an argument, it is busy from the start.
SCENARIO(server)
{
    nvtxRangePushA("serving");
    CHECK(!cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
    allocate_once();
    if (argument)
        start_crowd();
    printf("%d\n", (int)getpid());
    for (char line[32]; fgets(line, sizeof line, stdin);)
        for (size_t i = 0; i < sizeof orders / sizeof *orders; i++)
            if (!strcmp(line, orders[i].word))
                printf("%ld\n", orders[i].obey());
    join_crowd();
}

// All its records wait for a kernel that never ends.
SCENARIO(endless_backlog)
{
    CHECK(!launch(&endless_kernel, NULL));
    for (long launches = strtol(argument, NULL, 10); launches--;)
        CHECK(!launch(&brief_kernel, NULL));
}
