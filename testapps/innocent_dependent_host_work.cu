// No fault. GPU and host take turns and the GPU idles 40% of the time, but each side needs what the
// other just computed, so no wait can go. Both forms do the same.
#include "testapps/testapp.h"

int main(int argc, char **argv)
{
    is_slow(argc, argv);
    float *result = device_zeros<float>(1);
    spin_and_halve<<<1, 1>>>(10, 2, result);
    float error = read_back(result);

    const double start = begin_measured();
    while (error > 1e-6f) {
        spin_and_halve<<<1, 1>>>(4500, error, result);
        CHECK(cudaMemcpy(&error, result, sizeof error, TO_HOST));
        host_work(3 + error * 1e-3);
    }
    end_measured(start);
}
