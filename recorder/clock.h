#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

enum {
    CLOCK_SLOPE_BITS = 40
};

// Turns the processor's counter into nanoseconds. The slope is 0 until it has been measured.
extern struct clock_line {
    _Atomic int64_t slope;
    uint64_t ticks, ns;
} clock_line;

// For the program's own thread, since it opens a file: behind the program's back, that would race
// with its closing and reopening of descriptors.
void clock_prepare(void);
// For one thread to call now and then, after clock_prepare. Once it has seen enough time pass,
// clock_now reads the counter itself: clock_gettime costs several times as much in the cold caches
// that a launch leaves.
void clock_calibrate(void);

// CLOCK_MONOTONIC, or a line that continues it.
static inline uint64_t clock_now(void)
{
#ifdef __x86_64__
    int64_t slope = atomic_load_explicit(&clock_line.slope, memory_order_acquire);
    if (slope) {
        int64_t ticks = (int64_t)(__builtin_ia32_rdtsc() - clock_line.ticks);
        return clock_line.ns + (uint64_t)((__int128)ticks * slope >> CLOCK_SLOPE_BITS);
    }
#endif
    return clock_read(CLOCK_MONOTONIC);
}

// For the calls that take a deadline.
static inline struct timespec clock_after(clockid_t clock, uint64_t delay_ns)
{
    uint64_t time = clock_read(clock) + delay_ns;
    return (struct timespec){(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
}
