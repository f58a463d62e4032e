// The simulated GPU. Data moves at once; only time is simulated, and every kernel fits beside all
// others. Threads share no lock on the way of a launch, which would hide races from
// ThreadSanitizer.
#pragma once

#include "tests/standin/link.h"

struct CUevent_st {
    unsigned flags;
    _Atomic uint64_t time;
};

extern const struct observer *_Atomic device_observer;
extern _Thread_local uint32_t device_correlation; // of the call that this thread is in
extern _Atomic uint32_t device_context;           // 0 while there is none
extern _Atomic unsigned device_flags;

CUcontext device_context_handle(void);
CUresult device_retain(CUcontext *context);
CUresult device_reset(void);
CUresult device_synchronize(void);

CUresult stream_create(CUstream *result, unsigned flags, int priority);
CUresult stream_destroy(CUstream stream);
// Returns when the work would end, having filled in its times; 0 if it was only captured.
uint64_t stream_submit(CUstream stream, uint64_t duration, struct gpu_work *work);
void stream_hold(CUstream stream, uint64_t until);
uint64_t stream_idle_time(CUstream stream);
CUresult stream_begin_capture(CUstream stream);
CUresult stream_end_capture(CUstream stream);

CUresult graph_instantiate(CUgraphExec *result, struct standin_node *nodes);
CUresult graph_launch(CUgraphExec graph, CUstream stream);

CUresult host_wait(uint64_t until, bool sleeping);
CUresult host_poll(uint64_t until);

CUresult memory_allocate(void *result, size_t size, CUpti_ActivityMemoryKind kind);
// The start of the allocation that holds the address, or NULL.
void *memory_start(const void *address);
bool memory_is_mapped(const void *address, size_t size);
CUresult memory_free(void *address);
CUresult memory_copy(void *to, const void *from, size_t size, CUstream stream, bool async);
CUresult memory_fill(void *to, int value, size_t size, CUstream stream);

// False beyond its last parameter.
bool kernel_parameter(const struct standin_kernel *kernel, size_t index, size_t *offset,
                      size_t *size);
