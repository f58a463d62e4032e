// Has the shape of Thrust's headers, and compiles in no time.
#pragma once

extern "C" int cudaDeviceSynchronize();

namespace thrust
{
inline namespace THRUST_300001_SM_900_NS
{
namespace cuda_cub
{
template <class T> __attribute__((noinline)) T reduce_n(T value)
{
    return cudaDeviceSynchronize() + value;
}
} // namespace cuda_cub

template <class T> T reduce(T value)
{
    return cuda_cub::reduce_n(value) + 1;
}

template <class Functor> int for_each(Functor functor)
{
    return functor() + 1;
}

template <class T> struct device_vector {
    ~device_vector()
    {
        cudaDeviceSynchronize();
    }
};
} // namespace THRUST_300001_SM_900_NS
} // namespace thrust
