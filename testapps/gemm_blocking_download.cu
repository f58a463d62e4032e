// Matrices are uploaded and squared by cuBLAS on three streams, but each product is fetched with
// cudaMemcpy, so only one is ever under way. Fix: cudaMemcpyAsync on the product's stream.
#include "testapps/testapp.h"
#include <algorithm>
#include <cublas_v2.h>

constexpr int LANES = 3, MATRICES = 120, SIDE = 2048, CELLS = SIDE * SIDE;
constexpr size_t BYTES = CELLS * sizeof(float);

struct Lane {
    cudaStream_t stream = make_streams(1, cudaStreamDefault)[0];
    float *matrix = device_zeros<float>(CELLS), *product = device_zeros<float>(CELLS);
    float *result = pinned_zeros<float>(CELLS);
    cublasHandle_t blas;

    Lane()
    {
        CHECK(cublasCreate(&blas));
        CHECK(cublasSetStream(blas, stream));
    }
    void square(const float *input, bool slow) const
    {
        const float one = 1, zero = 0;
        CHECK(cudaMemcpyAsync(matrix, input, BYTES, TO_DEVICE, stream));
        CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, matrix, SIDE,
                          matrix, SIDE, &zero, product, SIDE));
        if (slow)
            CHECK(cudaMemcpy(result, product, BYTES, TO_HOST)); // CULPRIT blocking-copy
        else
            CHECK(cudaMemcpyAsync(result, product, BYTES, TO_HOST, stream));
    }
};

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const Lane lanes[LANES];
    float *input = pinned_zeros<float>(CELLS);
    for (const Lane &lane : lanes)
        lane.square(input, slow);
    CHECK(cudaDeviceSynchronize());
    std::fill_n(input, CELLS, 0.5f);

    const double start = begin_measured();
    for (int i = 0; i < MATRICES; i++)
        lanes[i % LANES].square(input, slow);
    CHECK(cudaDeviceSynchronize());
    end_measured(start);

    for (const Lane &lane : lanes)
        EXPECT(lane.result[CELLS - 1] == SIDE / 4);
}
