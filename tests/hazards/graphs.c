// Graphs that are launched again and again.
#include <cuda.h>

#include "tests/hazards/hazards.h"

static const struct standin_kernel first_kernel = {"first", 10000},
                                   second_kernel = {"second", 30000}, late_kernel = {"late", 20000};

static CUDA_KERNEL_NODE_PARAMS node_of(const struct standin_kernel *kernel)
{
    return (CUDA_KERNEL_NODE_PARAMS){(CUfunction)kernel, 1, 1, 1, 1, 1, 1};
}

// It downloads for 40 us, after these kernels.
static void run_graph(const struct standin_kernel *one, const struct standin_kernel *two,
                      int launches, cudaStream_t stream)
{
    const size_t bytes = 1900000;
    void *host, *device;
    CHECK(!cudaMallocHost(&host, bytes) && !cudaMalloc(&device, bytes));
    CUDA_KERNEL_NODE_PARAMS kernels[] = {node_of(one), node_of(two)};
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = (uintptr_t)device,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = host,
                          .WidthInBytes = bytes};
    struct standin_node nodes[] = {{CU_GRAPH_NODE_TYPE_KERNEL, &kernels[0]},
                                   {CU_GRAPH_NODE_TYPE_KERNEL, &kernels[1]},
                                   {CU_GRAPH_NODE_TYPE_MEMCPY, &copy},
                                   {-1}};
    CUgraphExec graph;
    __typeof__(&cuGraphLaunch) launch_graph = DRIVER(cuGraphLaunch);
    CHECK(!DRIVER(cuGraphInstantiateWithFlags)(&graph, (CUgraph)nodes, 0));
    while (launches--)
        CHECK(!launch_graph(graph, stream));
    CHECK(!cudaStreamSynchronize(stream));
}

// The second is made late, and has the first one's handle.
SCENARIO(graphs)
{
    cudaStream_t stream;
    CHECK(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    run_graph(&first_kernel, &second_kernel, 300, stream);
    run_graph(&late_kernel, &late_kernel, 100, stream);
}

// One graph ends with a host function, and another has nothing else.
SCENARIO(graphs_with_host_nodes)
{
    CUDA_KERNEL_NODE_PARAMS kernel = node_of(&first_kernel);
    struct standin_node nodes[] = {
        {CU_GRAPH_NODE_TYPE_KERNEL, &kernel}, {CU_GRAPH_NODE_TYPE_HOST}, {-1}};
    work(0);
    for (int first = 0; first < 2; first++) {
        CUgraphExec graph;
        CHECK(!DRIVER(cuGraphInstantiateWithFlags)(&graph, (CUgraph)&nodes[first], 0));
        for (int i = 0; i < 40; i++)
            CHECK(!DRIVER(cuGraphLaunch)(graph, NULL));
    }
    work(0);
}

// The records of other work pass between one launch of the graph and the next.
SCENARIO(graph_among_kernels)
{
    CUDA_KERNEL_NODE_PARAMS kernel = node_of(&first_kernel);
    struct standin_node nodes[] = {{CU_GRAPH_NODE_TYPE_KERNEL, &kernel}, {-1}};
    CUgraphExec graph;
    work(0);
    CHECK(!DRIVER(cuGraphInstantiateWithFlags)(&graph, (CUgraph)nodes, 0));
    for (int i = 0; i < 40; i++) {
        if (i == 30) {
            work(90000);
            let_collectors_finish();
        }
        CHECK(!DRIVER(cuGraphLaunch)(graph, NULL));
    }
    work(0);
}

static void *run_graphs(void *unused)
{
    cudaStream_t stream;
    CHECK(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int i = 0; i < 5; i++) {
        run_graph(&first_kernel, &second_kernel, 60, stream);
        for (int j = 0; j < 500; j++)
            CHECK(!launch(&brief_kernel, stream));
    }
    CHECK(!cudaStreamSynchronize(stream));
    return unused;
}

SCENARIO(graphs_on_threads)
{
    run_threads(4, run_graphs, NULL);
}

// So many launches of a graph of a thousand nodes.
SCENARIO(long_graph)
{
    enum {
        NODES = 1000
    };
    static struct standin_node nodes[NODES + 1];
    static const struct standin_kernel one = {"one", 10}, three = {"three", 30};
    CUDA_KERNEL_NODE_PARAMS kernels[] = {node_of(&one), node_of(&three)};
    for (int i = 0; i < NODES; i++)
        nodes[i] = (struct standin_node){CU_GRAPH_NODE_TYPE_KERNEL, &kernels[i % 2]};
    nodes[NODES].type = -1;
    work(0);
    CUgraphExec graph;
    __typeof__(&cuGraphLaunch) launch_graph = DRIVER(cuGraphLaunch);
    CHECK(!DRIVER(cuGraphInstantiateWithFlags)(&graph, (CUgraph)nodes, 0));
    for (long launches = strtol(argument, NULL, 10); launches--;)
        CHECK(!launch_graph(graph, NULL));
    work(0);
}
