// The life of this process's traces. It has one, or one for each window.
#pragma once

#include "trace/file.h"

enum session_state {
    SESSION_IDLE,
    SESSION_WAITING, // for a window to open
    SESSION_RECORDING,
    SESSION_OVER
};

struct session {
    _Atomic enum session_state state;
    // Outside cudaProfilerStart and Stop, if that was asked for; and as a window opens or closes.
    atomic_bool paused;
    bool follows_profiler, has_windows, is_manual;
    pid_t pid;
    struct trace_file *_Atomic file; // the latest; none is ever freed
    uint64_t opens_ns, duration_ns;  // of a window, by CLOCK_MONOTONIC; 0 for no such limit
};

extern struct session session;

// Says once for each trace why recording had to stop, if it did.
void session_warn_if_stopped(void);
// True if this call ended a trace of this very process. The session is then in the state `next`.
bool session_close(enum session_state next);

static inline bool session_is_recording(void)
{
    return atomic_load_explicit(&session.state, memory_order_acquire) == SESSION_RECORDING;
}
