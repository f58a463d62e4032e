// Random programs.
#include "tests/synthetic/synthetic.h"

enum {
    THREADS = 3,
    SHARED_STREAMS = 6,
    LINES_PER_CALL = 2,
    COPY_BYTES_PER_NS = 20,
};

static const struct choice {
    enum call_id call;
    unsigned weight;
    enum feature needs;
} choices[] = {
    {CALL_cudaLaunchKernel, 24},
    {CALL_cudaStreamSynchronize, 3},
    {CALL_cudaDeviceSynchronize, 2},
    {CALL_cudaMalloc, 1},
    {CALL_cudaFree, 1},
    {CALL_cudaMemsetAsync, 2, WITH_COPIES},
    {CALL_cudaMemcpyAsync, 16, WITH_COPIES},
    {CALL_cudaMemcpy, 2, WITH_COPIES | WITH_LEGACY},
    {CALL_cudaEventRecord, 6, WITH_EVENTS},
    {CALL_cudaStreamWaitEvent, 6, WITH_EVENTS},
    {CALL_cudaEventSynchronize, 2, WITH_EVENTS},
    {CALL_cudaGraphLaunch, 4, WITH_GRAPHS},
    {CALL_cudaStreamBeginCapture, 1, WITH_GRAPHS},
    {CALL_cudaLaunchHostFunc, 3, WITH_HOST_FUNCTIONS},
};

struct generator {
    struct script *script;
    GRand *random;
    unsigned features;
    uint8_t contexts, first_shared, first_own;
};

static uint32_t below(const struct generator *generator, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(generator->random, 0, (gint32)limit);
}

static bool sometimes(const struct generator *generator, enum feature feature, uint32_t one_in)
{
    return (generator->features & feature) && !below(generator, one_in);
}

static const struct choice *choose_call(const struct generator *generator)
{
    for (;;) {
        const struct choice *choice = &choices[below(generator, G_N_ELEMENTS(choices))];
        if (!(choice->needs & ~generator->features) && below(generator, 24) < choice->weight)
            return choice;
    }
}

// A second stream joins the capture through an event, and neither runs anything.
static void add_capture(const struct generator *generator, struct command command)
{
    struct script *script = generator->script;
    uint8_t first = generator->first_own + THREADS + 2 * command.thread, second = first + 1;
    const struct {
        enum call_id call;
        uint8_t stream;
    } calls[] = {
        {CALL_cudaStreamBeginCapture, first}, {CALL_cudaLaunchKernel, first},
        {CALL_cudaEventRecord, first},        {CALL_cudaStreamWaitEvent, second},
        {CALL_cudaLaunchKernel, second},      {CALL_cudaEventRecord, second},
        {CALL_cudaStreamWaitEvent, first},    {CALL_cudaStreamEndCapture, first},
    };
    command.captured = true;
    command.event = MOST_EVENTS - 1 - command.thread;
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        command.call = calls[i].call;
        command.stream = calls[i].stream;
        script_add(script, command);
    }
}

static void add_call(const struct generator *generator)
{
    const struct choice *choice = choose_call(generator);
    uint32_t line = 1 + LINES_PER_CALL * (choice - choices) + below(generator, LINES_PER_CALL);
    struct command command = {
        choice->call,
        .thread = generator->features & WITH_THREADS ? below(generator, THREADS) : 0,
        .stream = generator->first_shared + below(generator, SHARED_STREAMS),
        .event = below(generator, MOST_EVENTS - THREADS),
        .line = line,
        .gap = 100 + below(generator, below(generator, 8) ? 20000 : 1000000),
        .object = 0x1000 * (1 + below(generator, 1000))};
    uint32_t work = 100000 + below(generator, 900000);
    if (choice->call == CALL_cudaMemcpy || sometimes(generator, WITH_LEGACY, 6))
        command.stream = below(generator, generator->contexts);
    else if (sometimes(generator, WITH_PER_THREAD, 2))
        command.stream = generator->first_own + command.thread;

    switch (command_role(&command)) {
    case ROLE_CAPTURE_BEGIN:
        add_capture(generator, command);
        return;
    case ROLE_GRAPH_LAUNCH:
        command.nodes = 2 + below(generator, 4);
        G_GNUC_FALLTHROUGH;
    case ROLE_LAUNCH:
        command.work = work;
        command.blocks = sometimes(generator, WITH_FULL_GRIDS, 1) ? GPU_BLOCKS
                         : sometimes(generator, WITH_ANY_GRIDS, 1)
                             ? below(generator, 3 * GPU_BLOCKS)
                             : below(generator, 3);
        break;
    case ROLE_COPY:
        command.work = work;
        command.bytes = work * COPY_BYTES_PER_NS;
        command.detail = line % 2 ? TRACE_DEVICE_TO_HOST : TRACE_HOST_TO_DEVICE;
        command.pageable = line % 2 && !below(generator, 4);
        break;
    case ROLE_MEMSET:
        command.work = 2000;
        command.bytes = 4096;
        break;
    case ROLE_HOST_FUNCTION:
        command.work = 300000;
        break;
    default:
        break;
    }
    script_add(generator->script, command);
}

struct script *script_generate(uint32_t seed, unsigned features, uint32_t length)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct script *script = script_new();
    struct generator generator = {script,
                                  random,
                                  features,
                                  features & (WITH_DEVICES | WITH_CONTEXTS) ? 2 : 1,
                                  script->stream_count,
                                  script->stream_count + SHARED_STREAMS};
    script->devices[1] = features & WITH_DEVICES ? 1 : 0;
    for (uint8_t i = 0; i < SHARED_STREAMS; i++)
        script_stream(script,
                      (struct script_stream){
                          i < 4 ? TRACE_STREAM_BLOCKING : TRACE_STREAM_NON_BLOCKING,
                          i % generator.contexts, -sometimes(&generator, WITH_PRIORITIES, 2),
                          features & WITH_SHARED_QUEUES ? 1 + i / 3 : 0});
    for (uint8_t i = 0; i < THREADS; i++)
        script_stream(script, (struct script_stream){TRACE_STREAM_BLOCKING, .per_thread = true});
    for (uint8_t i = 0; i < 2 * THREADS; i++)
        script_stream(script, (struct script_stream){TRACE_STREAM_NON_BLOCKING});
    while (script->commands->len < length)
        add_call(&generator);
    script_run(script);
    return script;
}
