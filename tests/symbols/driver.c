// A driver that only records the stack that loaded it.
int cudaFree(void);

__attribute__((constructor)) static void loaded(void)
{
    cudaFree();
}
