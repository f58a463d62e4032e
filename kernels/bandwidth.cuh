// Work that is bound by memory, with a grid of any size.
#pragma once

// Moves 48 bytes per element.
__global__ void axpy(float4 *y, const float4 *x, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        const float4 a = x[i], b = y[i];
        y[i] = {2 * a.x + b.x, 2 * a.y + b.y, 2 * a.z + b.z, 2 * a.w + b.w};
    }
}

template <class T> __global__ void fill(T *values, size_t count, T value)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        values[i] = value;
}
