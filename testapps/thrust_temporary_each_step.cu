// A time step needs a vector of slopes, and constructs a device_vector for it every time.
// Fix: keep one, and clear it.
#include "testapps/testapp.h"
#include <thrust/device_vector.h>
#include <thrust/fill.h>
#include <thrust/transform.h>

using Vector = thrust::device_vector<float>;
constexpr int STEPS = 160, COUNT = 24 << 20;

struct AddGrowth {
    __device__ float operator()(float value, float slope) const
    {
        return slope + value * (1 - value);
    }
};

struct Advance {
    __device__ float operator()(float value, float slope) const
    {
        return value + 0.125f * slope;
    }
};

static void advance(Vector &values, Vector &slopes)
{
    thrust::transform(values.begin(), values.end(), slopes.begin(), slopes.begin(), AddGrowth());
    thrust::transform(values.begin(), values.end(), slopes.begin(), values.begin(), Advance());
}

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    Vector values(COUNT, 0.01f), kept(COUNT);
    thrust::fill(kept.begin(), kept.end(), 0.f);
    advance(values, kept);

    const double start = begin_measured();
    for (int step = 0; step < STEPS; step++) {
        if (slow) {
            Vector slopes(COUNT); // CULPRIT allocation-churn|implicit-sync
            advance(values, slopes);
        } else {
            thrust::fill(kept.begin(), kept.end(), 0.f);
            advance(values, kept);
        }
    }
    end_measured(start);

    EXPECT(fabsf(values[COUNT - 1] - 1) < 1e-3f);
}
