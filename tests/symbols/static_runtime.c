// Linked with the real static runtime, which loads the driver deep inside its first call.
int cudaDeviceSynchronize(void);

int main(void)
{
    return cudaDeviceSynchronize() == -1; // SITE first call
}
