// A launch that first appends its own stack, as the C library's unwinder finds it, to the file
// "stacks": one line of return addresses, from the caller of the function that launches.
#pragma once

#include <cuda_runtime_api.h>
#include <execinfo.h>
#include <stdio.h>

#include "tests/standin/standin.h"

// Keeps a call from becoming a jump, and two functions from being merged.
#define KEEP_FRAME __asm__ volatile("# %0" ::"i"(__COUNTER__) : "memory")

static inline __attribute__((always_inline)) void witnessed_launch(void)
{
    static const struct standin_kernel kernel = {"witnessed", 0};
    static _Thread_local void *frames[512];
    int depth = backtrace(frames, sizeof frames / sizeof *frames);
    FILE *file = fopen("stacks", "a");
    for (int i = 0; i < depth; i++)
        fprintf(file, "%p%c", frames[i], i + 1 < depth ? ' ' : '\n');
    fclose(file);
    cudaLaunchKernel(&kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL);
    KEEP_FRAME;
}
