// A driver that only records the stack that loaded it.
int cudaMalloc(void);

__attribute__((constructor)) static void loaded(void)
{
    cudaMalloc();
}
