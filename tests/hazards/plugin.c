// Built several times over. The builds differ only in FRAME_BYTES, so that one takes the addresses
// of another that was unloaded, with other unwind tables.
#include "tests/hazards/witness.h"

void plugin_run(void);

__attribute__((noinline)) static void inner(void)
{
    char space[FRAME_BYTES];
    __asm__ volatile("" ::"r"(space) : "memory");
    witnessed_launch();
}

void plugin_run(void)
{
    for (volatile int i = 0; i < 200; i++)
        inner();
    int version;
    cudaRuntimeGetVersion(&version);
    printf("runtime %d: %d\n", version, cudaMalloc(NULL, 1));
    printf("its last error: %d\n", cudaGetLastError());
}
