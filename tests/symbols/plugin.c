// Built twice, with different names for the function.
int cudaDeviceSynchronize(void);
int run(void);

__attribute__((noinline)) static int NAME(void)
{
    return cudaDeviceSynchronize() + 1;
}

int run(void)
{
    return NAME() + 1;
}
