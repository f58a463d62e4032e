// C++ in a C host is the shape of Python, in which an unwinder's exports displace the compiler's.
#include <cstdio>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdexcept>

namespace
{

struct guard {
    ~guard()
    {
        std::printf("unwound: %d\n", cudaDeviceSynchronize());
    }
};

void *exit_past_guard(void *)
{
    guard held;
    pthread_exit(nullptr);
}

} // namespace

extern "C" void plugin_run()
{
    cudaDeviceSynchronize();
    try {
        guard held;
        throw std::runtime_error("thrown");
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    pthread_t thread;
    pthread_create(&thread, nullptr, exit_past_guard, nullptr);
    pthread_join(thread, nullptr);
}
