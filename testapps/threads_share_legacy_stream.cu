// Four worker threads run unrelated jobs on stream 0, so all of them queue on the one legacy stream
// of the process. Fix: name the per-thread default stream, or build with it.
#include "testapps/testapp.h"
#include <pthread.h>
#include <thread>

constexpr int THREADS = 4, JOBS = 10;
static pthread_barrier_t warmed_up, started;

static void worker(cudaStream_t stream, int *done)
{
    spin<<<1, 32, 0, stream>>>(10);
    CHECK(cudaStreamSynchronize(stream));
    pthread_barrier_wait(&warmed_up);
    pthread_barrier_wait(&started);
    for (int job = 0; job < JOBS; job++)
        spin<<<1, 32, 0, stream>>>(3000, done); // CULPRIT default-stream
    CHECK(cudaStreamSynchronize(stream));
}

int main(int argc, char **argv)
{
    cudaStream_t stream = is_slow(argc, argv) ? 0 : cudaStreamPerThread;
    int *done = device_zeros<int>(THREADS);
    CHECK(pthread_barrier_init(&warmed_up, nullptr, 2));
    CHECK(pthread_barrier_init(&started, nullptr, THREADS + 1));
    std::thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        threads[i] = std::thread(worker, stream, done + i);
        pthread_barrier_wait(&warmed_up);
    }

    const double start = begin_measured();
    pthread_barrier_wait(&started);
    for (std::thread &thread : threads)
        thread.join();
    end_measured(start);

    for (int i = 0; i < THREADS; i++)
        EXPECT(read_back(done + i) == JOBS);
}
