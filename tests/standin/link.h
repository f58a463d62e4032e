// The private channel between the stand-in driver and the stand-in runtime and CUPTI.
#pragma once

#include <cupti.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/standin/standin.h"

#define UNPACK(...) __VA_ARGS__

enum {
    MULTIPROCESSORS = 132,
    LEGACY_STREAM_ID = 7,
};
#define DEVICE_UUID "stand-in GPU 0\0"

struct api_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t correlation_data;
    bool reported; // its entry was, so its exit will be
};

struct CUstream_st {
    uint32_t id;
    unsigned flags;
    int priority;
    uint32_t correlation;
    bool capturing;
    _Atomic uint64_t busy_until;
    struct CUstream_st *next;
};

struct gpu_work {
    CUpti_ActivityKind kind;
    CUstream stream;
    uint32_t context, correlation, graph;
    uint64_t start, end;
    const struct standin_kernel *kernel;
    const unsigned *grid, *block;
    unsigned shared_bytes;
    size_t bytes;
    CUpti_ActivityMemoryKind source, destination;
};

struct observer {
    void (*call)(struct api_call *call);
    void (*resource)(CUpti_CallbackId id, CUcontext context);
    void (*work)(const struct gpu_work *work);
    void (*device)(void);
    void (*context)(uint32_t id);
    void (*stream)(uint32_t context, CUstream stream);
    bool (*is_enabled)(CUpti_ActivityKind kind);
    bool (*faults_graphs)(void);
};

void standin_observe(const struct observer *observer);
// Tells the observer again of everything of this kind that exists.
void standin_dump(CUpti_ActivityKind kind);
void standin_enter(struct api_call *call);
void standin_leave(struct api_call *call);
CUstream standin_stream(CUstream handle, bool per_thread);
CUpti_ActivityMemoryKind standin_memory_kind(const void *address);
// CUDA_SUCCESS only between cuInit and the driver's exit handler, and never in a forked child.
CUresult standin_state(void);
bool standin_is_shut_down(void);
bool standin_has_context(void);

static inline uint64_t standin_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline bool standin_fails(const char *function)
{
    const char *name = getenv("STANDIN_FAIL");
    return name && strcmp(name, function) == 0;
}
