// No fault. The host spends nearly all its time in a blocking copy to a stack variable, but needs
// that value to decide on the next launch, and there is nothing to overlap. Both forms do the same.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    is_slow(argc, argv);
    float *result = device_zeros<float>(1);
    spin_and_halve<<<1, 1>>>(10, 2, result);
    float error = read_back(result);
    int steps = 0;

    const double start = begin_measured();
    for (; error > 1e-6f; steps++) {
        spin_and_halve<<<1, 1>>>(5000, error, result);
        CHECK(cudaMemcpy(&error, result, sizeof error, TO_HOST));
    }
    end_measured(start);

    EXPECT(steps == 20);
}
