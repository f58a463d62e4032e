// Every step allocates its workspace with cudaMalloc and frees it after a wait that the program
// needs, so the calls hold up no other work; they are just slow. Fix: allocate once.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int STEPS = 60;
    const size_t COUNT = 128 << 20;
    cudaStream_t stream = make_stream();
    int *answer = pinned_zeros<int>(1), *workspace = device_zeros<int>(slow ? 1 : COUNT);
    load_kernel(spin_and_increment);
    CHECK(cudaMemcpy(answer, workspace, sizeof(int), TO_HOST));

    const double start = begin_measured();
    for (int step = 0; step < STEPS; step++) {
        if (slow)
            CHECK(cudaMalloc(&workspace, COUNT * sizeof(int))); // CULPRIT allocation-churn
        spin_and_increment<<<1, 1, 0, stream>>>(1000, *answer, workspace);
        CHECK(cudaMemcpyAsync(answer, workspace, sizeof(int), TO_HOST, stream));
        CHECK(cudaStreamSynchronize(stream)); // the next step starts from this answer
        if (slow)
            CHECK(cudaFree(workspace));
    }
    end_measured(start);

    EXPECT(*answer == STEPS);
}
