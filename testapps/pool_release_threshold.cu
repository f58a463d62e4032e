// Each request takes its workspace with cudaMallocAsync. With the default release threshold of 0
// the pool is emptied at every (needed) sync and must map the memory again. Fix: raise it.
#include "testapps/testapp.h"
#include <cstdint>

static void serve(unsigned us, int *answer, cudaStream_t stream)
{
    int *workspace;
    CHECK(cudaMallocAsync(&workspace, 256 << 20, stream)); // CULPRIT allocation-churn
    spin_and_increment<<<1, 1, 0, stream>>>(us, *answer, workspace);
    CHECK(cudaMemcpyAsync(answer, workspace, sizeof(int), TO_HOST, stream));
    CHECK(cudaFreeAsync(workspace, stream));
    CHECK(cudaStreamSynchronize(stream)); // the next request is built from this answer
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int REQUESTS = 25;
    cudaStream_t stream = make_stream();
    cudaMemPool_t pool;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    uint64_t keep_all = UINT64_MAX;
    if (!slow)
        CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    int *answer = pinned_zeros<int>(1);
    serve(10, answer, stream);

    const double start = begin_measured();
    for (int request = 0; request < REQUESTS; request++)
        serve(2000, answer, stream);
    end_measured(start);

    EXPECT(*answer == 1 + REQUESTS);
}
