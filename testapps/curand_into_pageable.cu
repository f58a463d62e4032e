// Random numbers are generated and fetched "asynchronously" so that the host can compute meanwhile,
// but the destination is from malloc and the copy holds the host. Fix: a pinned destination.
#include "testapps/testapp.h"
#include <curand.h>

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const size_t COUNT = 100000000, BYTES = COUNT * sizeof(double);
    cudaStream_t stream = make_streams(1, cudaStreamDefault)[0];
    double *device = device_zeros<double>(COUNT);
    double *host = slow ? pageable_zeros<double>(COUNT) : pinned_zeros<double>(COUNT);
    curandGenerator_t generator;
    CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    CHECK(curandSetStream(generator, stream));
    CHECK(curandGenerateNormalDouble(generator, device, COUNT, 0, 1));
    CHECK(cudaStreamSynchronize(stream));

    const double start = begin_measured();
    CHECK(curandGenerateNormalDouble(generator, device, COUNT, 0, 1));
    CHECK(cudaMemcpyAsync(host, device, BYTES, TO_HOST, stream)); // CULPRIT pageable-copy
    host_work(60);
    CHECK(cudaStreamSynchronize(stream));
    end_measured(start);

    EXPECT(host[COUNT - 1] != 0 && fabs(host[COUNT - 1]) < 10);
}
