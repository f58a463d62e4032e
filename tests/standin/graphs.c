// Executable graphs, whose nodes run in turn.
#include <stdio.h>

#include "tests/standin/device.h"

enum {
    SLOWDOWN_NS = 300,
    HOST_NODE_NS = 50000,
    COPY_LATENCY_NS = 2000,
    COPY_BYTES_PER_NS = 50
};

static bool is_enabled(CUpti_ActivityKind kind)
{
    return device_observer && device_observer->is_enabled(kind);
}

static CUresult traced_result(void)
{
    return device_observer && device_observer->faults_graphs() ? CUDA_ERROR_LAUNCH_FAILED
                                                               : CUDA_SUCCESS;
}

CUresult graph_instantiate(CUgraphExec *result, struct standin_node *nodes)
{
    static _Atomic uint32_t last_id;
    nodes->id = ++last_id;
    nodes->may_be_whole = is_enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    nodes->is_slow = false;
    *result = (CUgraphExec)((char *)nodes + 1);
    return traced_result();
}

// Returns its duration.
static uint64_t describe(const struct standin_node *node, struct gpu_work *work)
{
    static const unsigned one[] = {1, 1, 1};
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        work->kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        work->kernel = (const void *)((const CUDA_KERNEL_NODE_PARAMS *)node->parameters)->func;
        work->grid = work->block = one;
        return work->kernel->duration_ns;
    }
    if (node->type == CU_GRAPH_NODE_TYPE_HOST)
        return HOST_NODE_NS;
    const CUDA_MEMCPY3D *copy = node->parameters;
    work->kind = CUPTI_ACTIVITY_KIND_MEMCPY;
    work->bytes = copy->WidthInBytes;
    work->source = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    work->destination = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    return COPY_LATENCY_NS + work->bytes / COPY_BYTES_PER_NS;
}

CUresult graph_launch(CUgraphExec graph, CUstream stream)
{
    struct standin_node *nodes = (void *)((char *)graph - 1);
    bool is_whole = is_enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    if (is_whole && !nodes->may_be_whole) { // the real one crashes
        fputs("stand-in: a graph was timed whole, but not instantiated so\n", stderr);
        abort();
    }
    // As the real one, it is slower from the timing of its nodes until a launch that is not timed.
    if (!is_whole)
        nodes->is_slow = is_enabled(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    uint64_t total = 0, slowdown = nodes->is_slow ? SLOWDOWN_NS : 0;
    for (const struct standin_node *node = nodes; node->type >= 0; node++)
        total += describe(node, &(struct gpu_work){0}) + slowdown;
    struct gpu_work work = {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .graph = nodes->id};
    uint64_t time =
        stream_submit(stream, total, &work) - total; // CUPTI keeps that only if it is on
    for (const struct standin_node *node = nodes; !is_whole && work.stream && node->type >= 0;
         node++) {
        work.start = time;
        work.end = time + describe(node, &work);
        time = work.end + slowdown;
        if (node->type != CU_GRAPH_NODE_TYPE_HOST)
            device_observer->work(&work);
    }
    return traced_result();
}
