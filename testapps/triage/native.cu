// Programs as users write them, with no NVTX range and no fixed form; the argument names one.
// Each is about what the first screen must say. An ANSWER label marks the line that it must name.
#include "testapps/testapp.h"

#include <cublas_v2.h>
#include <fstream>
#include <map>
#include <string>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

__global__ void bump(int *values, size_t count, int by)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        values[i] += by;
}

static void brief()
{
    int *value = device_zeros<int>(1);
    bump<<<1, 32>>>(value, 1, 7);
    EXPECT(read_back(value) == 7);
}

static void round_trips()
{
    int *value = device_zeros<int>(1), last = 0;
    for (int step = 0; step < 1000; step++) {
        bump<<<1, 32>>>(value, 1, last % 3 + 1);
        CHECK(cudaMemcpy(&last, value, sizeof last, TO_HOST)); // ANSWER round_trips
    }
}

static void wavefront()
{
    const int DIAGONALS = 800;
    int *cells = device_zeros<int>(32 * DIAGONALS);
    for (int length = 1; length <= DIAGONALS; length++)
        bump<<<length, 32>>>(cells, 32 * length, 1); // ANSWER wavefront
    EXPECT(read_back(cells) == DIAGONALS);
}

static void library_chain()
{
    const int COUNT = 256;
    const float factor = 0.5f;
    float *x = device_zeros<float>(COUNT);
    cublasHandle_t handle;
    CHECK(cublasCreate(&handle));
    for (int step = 0; step < 1000; step++)
        CHECK(cublasSscal(handle, COUNT, &factor, x, 1)); // ANSWER library_chain
    EXPECT(read_back(x) == 0);
}

static void slow_upload()
{
    const size_t COUNT = 2 << 20, BYTES = COUNT * sizeof(int);
    int *host = pageable_zeros<int>(COUNT), *device = device_zeros<int>(COUNT);
    for (int step = 0; step < 40; step++) {
        memset(host, step, BYTES);
        CHECK(cudaMemcpy(device, host, BYTES, TO_DEVICE)); // ANSWER slow_upload
        bump<<<1024, 256>>>(device, COUNT, 1);
    }
    CHECK(cudaDeviceSynchronize());
}

static void there_and_back()
{
    const size_t COUNT = 1 << 20, BYTES = COUNT * sizeof(int);
    int *host = pageable_zeros<int>(COUNT), *device = device_zeros<int>(COUNT);
    for (int step = 0; step < 40; step++) {
        CHECK(cudaMemcpy(device, host, BYTES, TO_DEVICE));
        bump<<<1024, 256>>>(device, COUNT, 1);
        CHECK(cudaMemcpy(host, device, BYTES, TO_HOST)); // ANSWER there_and_back
        for (size_t i = 0; i < COUNT; i += 16)
            host[i]++;
    }
    EXPECT(host[0] == 80);
}

static void two_inputs_restored()
{
    const size_t COUNT = 1 << 20, BYTES = COUNT * sizeof(int);
    int *keys = pageable_zeros<int>(COUNT), *values = pageable_zeros<int>(COUNT);
    int *device_keys = device_zeros<int>(COUNT), *device_values = device_zeros<int>(COUNT);
    for (int step = 0; step < 40; step++) {
        CHECK(cudaMemcpy(device_keys, keys, BYTES, TO_DEVICE));
        CHECK(cudaMemcpy(device_values, values, BYTES, TO_DEVICE));
        bump<<<1024, 256>>>(device_keys, COUNT, 1);
        bump<<<1024, 256>>>(device_values, COUNT, 1);
    }
    EXPECT(read_back(device_keys) == 1);
}

static void small_input_restored()
{
    int input[100] = {}, *device = device_zeros<int>(100);
    for (int step = 0; step < 500; step++) {
        CHECK(cudaMemcpy(device, input, sizeof input, TO_DEVICE));
        bump<<<1, 128>>>(device, 100, step);
        EXPECT(read_back(device) == step);
    }
}

static void kernel_dominates()
{
    const size_t COUNT = 256 << 10;
    int *host = pageable_zeros<int>(COUNT), *device = device_zeros<int>(COUNT);
    const int blocks = multiprocessors();
    for (int step = 0; step < 30; step++) {
        spin<<<blocks, 256>>>(1000); // ANSWER kernel_dominates
        bump<<<1024, 256>>>(device, COUNT, 1);
        CHECK(cudaMemcpy(host, device, COUNT * sizeof(int), TO_HOST));
        EXPECT(host[0] == step + 1);
    }
}

static void text_each_step()
{
    const size_t COUNT = 256 << 10;
    int *host = pinned_zeros<int>(COUNT), *device = device_zeros<int>(COUNT);
    std::ofstream file("/dev/null");
    for (int step = 0; step < 30; step++) {
        bump<<<1024, 256>>>(device, COUNT, 1000);
        CHECK(cudaMemcpy(host, device, COUNT * sizeof(int), TO_HOST));
        for (size_t i = 0; i < COUNT; i++)
            file << host[i] << ' '; // ANSWER text_each_step
    }
}

static void large_result()
{
    const size_t COUNT = 64 << 20;
    int *device = device_zeros<int>(COUNT), *host = new int[COUNT];
    for (int step = 0; step < 20; step++)
        bump<<<4096, 256>>>(device, COUNT, 1);
    CHECK(cudaMemcpy(host, device, COUNT * sizeof(int), TO_HOST)); // ANSWER large_result
    EXPECT(host[COUNT - 1] == 20);
    delete[] host;
}

static void unchecked_fault()
{
    int *device = device_zeros<int>(1 << 20);
    bump<<<1, 32>>>(nullptr, 32, 1); // ANSWER unchecked_fault
    EXPECT(cudaMemcpy(&device, device, sizeof(int), TO_HOST) == cudaErrorIllegalAddress);
}

static void refused_launch()
{
    int *device = device_zeros<int>(1 << 20);
    bump<<<dim3(1, 1 << 20), 32>>>(device, 1, 1); // ANSWER refused_launch
    EXPECT(read_back(device) == 0);
}

static void reduce_each_step()
{
    const int COUNT = 1 << 20;
    int *device = device_zeros<int>(COUNT), total = 0;
    for (int step = 0; step < 200; step++) {
        bump<<<1024, 256>>>(device, COUNT, step % 2 ? -1 : 1);
        total += thrust::reduce(thrust::device, device, device + COUNT); // ANSWER reduce_each_step
    }
    EXPECT(total == 100 * COUNT);
}

template <class T> __attribute__((noinline)) void random_steps()
{
    const size_t COUNT = 256 << 10;
    T *host = pinned_zeros<T>(COUNT), *device = device_zeros<T>(COUNT);
    for (int step = 0; step < 20; step++) {
        for (size_t i = 0; i < COUNT; i++)
            host[i] = rand(); // ANSWER two_instances
        CHECK(cudaMemcpy(device, host, COUNT * sizeof(T), TO_DEVICE));
        bump<<<1024, 256>>>((int *)device, COUNT, 1);
    }
}

static void two_instances()
{
    random_steps<int>();
    random_steps<long>();
}

static void thrust_on_host()
{
    const int COUNT = 4 << 20;
    std::vector<float> weights(COUNT);
    int *device = device_zeros<int>(1 << 20);
    for (int step = 0; step < 30; step++) {
        weights[step] = 1;
        float sum = thrust::reduce(weights.begin(), weights.end()); // ANSWER thrust_on_host
        bump<<<1024, 256>>>(device, 1 << 20, (int)sum);
    }
    EXPECT(read_back(device) == 30 * 31 / 2);
}

// The last thing that the GPU does is to return an element.
static void last_element()
{
    auto &values = *new thrust::device_vector<int>(1 << 20);
    for (int step = 0; step < 300; step++) {
        bump<<<1024, 256>>>(values.data().get(), values.size(), 1);
        EXPECT(values.back() == step + 1); // ANSWER last_element
    }
}

template <class T> __attribute__((noinline)) void step_through_host(T *host)
{
    const size_t COUNT = 1 << 20, BYTES = COUNT * sizeof(int);
    int *device = device_zeros<int>(COUNT);
    for (int step = 0; step < 20; step++) {
        CHECK(cudaMemcpy(device, host, BYTES, TO_DEVICE));
        bump<<<1024, 256>>>(device, COUNT, 1);
        CHECK(cudaMemcpy(host, device, BYTES, TO_HOST)); // ANSWER round_trip_instances
        host[0] += step;
    }
}

// Two instances get one address, as they would from malloc after a free.
static void round_trip_instances()
{
    int *reused = pageable_zeros<int>(1 << 20);
    step_through_host(reused);
    step_through_host((unsigned *)reused);
    step_through_host(pageable_zeros<long>(1 << 20));
    step_through_host(pageable_zeros<double>(1 << 20));
}

int main(int argc, char **argv)
{
#define PROGRAM(name) \
    {                 \
#name, name   \
    }
    const std::map<std::string, void (*)()> programs = {
        PROGRAM(brief),
        PROGRAM(round_trips),
        PROGRAM(wavefront),
        PROGRAM(library_chain),
        PROGRAM(slow_upload),
        PROGRAM(there_and_back),
        PROGRAM(two_inputs_restored),
        PROGRAM(small_input_restored),
        PROGRAM(kernel_dominates),
        PROGRAM(text_each_step),
        PROGRAM(large_result),
        PROGRAM(unchecked_fault),
        PROGRAM(refused_launch),
        PROGRAM(reduce_each_step),
        PROGRAM(two_instances),
        PROGRAM(thrust_on_host),
        PROGRAM(last_element),
        PROGRAM(round_trip_instances),
    };
    EXPECT(argc == 2 && programs.count(argv[1]));
    programs.at(argv[1])();
}
