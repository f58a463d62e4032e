// Work of known duration, which uses next to none of the GPU.
#pragma once

__device__ inline unsigned long long global_time_ns()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__device__ inline void spin_for(unsigned us)
{
    const unsigned long long start = global_time_ns();
    while (global_time_ns() - start < us * 1000ull) {
    }
}

// Each block adds one to the counter, if there is one, when its time is up.
__global__ void spin(unsigned us, int *counter = nullptr)
{
    spin_for(us);
    if (counter && threadIdx.x == 0)
        atomicAdd(counter, 1);
}

// A step whose input is the result of the step before.
__global__ void spin_and_halve(unsigned us, float value, float *result)
{
    spin_for(us);
    *result = value / 2;
}

__global__ void spin_and_increment(unsigned us, int value, int *result)
{
    spin_for(us);
    *result = value + 1;
}
