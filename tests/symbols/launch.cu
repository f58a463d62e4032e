// Launches, each of which passes through code that nvcc writes.
__global__ void plain(int *value)
{
    *value = 1;
}

namespace physics
{
template <class T> __global__ void scale(T *value)
{
    *value *= 2;
}
} // namespace physics

int main()
{
    int *value = nullptr;
    cudaMalloc(&value, sizeof *value); // SITE template in the toolkit's header
    plain<<<1, 1>>>(value);            // SITE first launch
    plain<<<2, 1>>>(value);            // SITE second launch
    physics::scale<<<1, 1>>>(value);   // SITE template launch
    return 0;
}
