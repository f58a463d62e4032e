// The host reads a device_vector element by element, and each read is a copy and a wait.
// Fix: copy the whole vector once.
#include "testapps/testapp.h"
#include <thrust/device_vector.h>

int main(int argc, char **argv)
{
    const bool slow = is_slow(argc, argv);
    const int COUNT = 5000;
    std::vector<int> host(COUNT, 3);
    const thrust::device_vector<int> counts = host;
    int total = counts[0];

    const double start = begin_measured();
    if (slow) {
        for (int i = 0; i < COUNT; i++)
            total += counts[i]; // CULPRIT small-copies|blocking-sync|blocking-copy
    } else {
        thrust::copy(counts.begin(), counts.end(), host.begin());
        for (int count : host)
            total += count;
    }
    end_measured(start);

    EXPECT(total == 3 * (COUNT + 1));
}
