// Calls that an optimiser inlines, through the user's code and through a library's.
#include <vector>

#include "include/thrust/reduce.h"

namespace solver
{
struct Mesh {
    __attribute__((always_inline)) int settle()
    {
        return cudaDeviceSynchronize() + 1; // SITE member
    }
};
} // namespace solver

int main(int argc, char **)
{
    int sum = solver::Mesh().settle();
    sum += thrust::reduce(argc); // SITE reduce
    sum += thrust::for_each([] {
        return cudaDeviceSynchronize() + 2; // SITE functor
    });
    {
        std::vector<thrust::device_vector<float>> vectors(1);
        vectors.clear(); // SITE destructor
    }
    return sum == 0;
}
