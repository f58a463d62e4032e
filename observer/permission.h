// What this machine lets a process observe of itself. Each gives NULL if it may, or else why not,
// with the remedy.
#pragma once

const char *permission_to_see_buffers(void *(*driver_symbol)(const char *name));
// These five cost a fork under a seccomp filter, so ask before CUDA has registered any memory.
const char *permission_to_read_memory(void);
const char *permission_to_try_watchpoints(void);
const char *permission_to_sample(void);
const char *permission_to_share_memory(void);
const char *permission_to_try_perf_events(void);
// Only if they may be tried. It takes some 20 ms, and leaves one event open so that no later
// watchpoint does.
const char *permission_to_watch(void);
// The same for the errno of a watchpoint that could not be opened.
const char *permission_explain_refusal(int error);

// The calling thread's seccomp filters. The answers above hold only while there are no more.
long permission_count_filters(void);
