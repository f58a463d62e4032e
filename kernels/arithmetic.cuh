// Work that is bound by arithmetic: one multiply-add per element and round.
#pragma once

// Values approach 250; from 0 they pass 200 after 1,610 rounds.
__global__ void iterate(float *values, size_t count, int rounds)
{
    const size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float value = values[i];
#pragma unroll 32
    for (int round = 0; round < rounds; round++)
        value = value * 0.999f + 0.25f;
    values[i] = value;
}
