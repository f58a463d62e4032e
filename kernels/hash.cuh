// Integer mixing, for keys that look random and for a kernel that is slow to compile.
#pragma once

enum {
    LONG_HASH_ROUNDS = 1500
};

__host__ __device__ inline unsigned mix(unsigned value)
{
    value = (value + 1) * 2654435761u;
    return value ^ (value >> 15);
}

// COPY tells apart the copies that are built with different code.
template <int COPY> __global__ void long_hash(unsigned *values)
{
    unsigned value = values[threadIdx.x];
#pragma unroll
    for (int round = 0; round < LONG_HASH_ROUNDS; round++)
        value = mix(value);
    values[threadIdx.x] = value;
}

extern void (*const long_hash_from_ptx)(unsigned *);
