// A library that starts CUDA in its constructor. Preloaded after the tracer, it runs before it.
#include "testapps/testapp.h"

__attribute__((constructor)) static void start_cuda()
{
    CUcontext context;
    CHECK(cuDevicePrimaryCtxRetain(&context, first_device()));
}
