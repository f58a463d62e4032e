// Independent matrix products go to four streams, but each one's norm is returned to the host, so
// cublasSdot waits. Fix: device pointer mode, and one download of all the norms.
#include "kernels/bandwidth.cuh"
#include "testapps/testapp.h"
#include <cublas_v2.h>

constexpr int STREAMS = 4, JOBS = 1000, SIDE = 768, CELLS = SIDE * SIDE;

// The scalars 1 and 0, and the result, lie where the handle's pointer mode says.
static void product_norm(cublasHandle_t blas, const float *scalars, const float *a, float *c,
                         float *norm)
{
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &scalars[0], a, SIDE, a,
                      SIDE, &scalars[1], c, SIDE));
    CHECK(cublasSdot(blas, CELLS, c, 1, c, 1, norm)); // CULPRIT blocking-sync|pageable-copy
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const auto streams = make_streams(STREAMS, cudaStreamNonBlocking);
    const float host_scalars[] = {1, 0};
    float *matrix = device_zeros<float>(CELLS), *device_scalars = device_zeros<float>(2);
    fill<<<64, 256>>>(matrix, CELLS, 0.5f);
    fill<<<1, 1>>>(device_scalars, 1, 1.f);
    std::vector<float> host_norms(JOBS);
    float *norms = slow ? host_norms.data() : device_zeros<float>(JOBS), *products[STREAMS];
    const float *scalars = slow ? host_scalars : device_scalars;
    cublasHandle_t handles[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        products[i] = device_zeros<float>(CELLS);
        CHECK(cublasCreate(&handles[i]));
        CHECK(cublasSetStream(handles[i], streams[i]));
        if (!slow)
            CHECK(cublasSetPointerMode(handles[i], CUBLAS_POINTER_MODE_DEVICE));
        product_norm(handles[i], scalars, matrix, products[i], norms);
    }
    CHECK(cudaDeviceSynchronize());

    const double start = begin_measured();
    for (int job = 0; job < JOBS; job++)
        product_norm(handles[job % STREAMS], scalars, matrix, products[job % STREAMS], norms + job);
    CHECK(cudaDeviceSynchronize());
    if (!slow)
        CHECK(cudaMemcpy(host_norms.data(), norms, JOBS * sizeof(float), TO_HOST));
    end_measured(start);

    for (float norm : host_norms)
        EXPECT(fabs(norm / (CELLS * pow(SIDE / 4.0, 2)) - 1) < 1e-3);
}
