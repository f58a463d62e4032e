#include "cupti/driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stddef.h>

void *driver_symbol(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = driver ? dlsym(driver, name) : NULL;
    // The program must not find our failure in its own dlerror().
    if (!symbol)
        dlerror();
    return symbol;
}

bool driver_is_started(void)
{
    __typeof__(&cuCtxGetCurrent) get_current = DRIVER(cuCtxGetCurrent);
    CUcontext context;
    CUresult result = get_current ? get_current(&context) : CUDA_ERROR_NOT_INITIALIZED;
    return result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED;
}

int driver_version(void)
{
    __typeof__(&cuDriverGetVersion) get_version = DRIVER(cuDriverGetVersion);
    int version = 0;
    return get_version && get_version(&version) == CUDA_SUCCESS ? version : 0;
}
