// The causes that findings have. The report, `cctrace explain` and SARIF all read this table.
#pragma once

enum cause {
    CAUSE_PAGEABLE_COPY,
    CAUSE_DEFAULT_STREAM,
    CAUSE_BLOCKING_COPY,
    CAUSE_BLOCKING_SYNC,
    CAUSE_IMPLICIT_SYNC,
    CAUSE_ALLOCATION_CHURN,
    CAUSE_GPU_FULL,
    CAUSE_SPIN_WAIT,
    CAUSE_LAUNCH_BOUND,
    CAUSE_SMALL_COPIES,
    CAUSE_JIT_COMPILE,
    CAUSE_HOST_FUNCTION,
    CAUSE_QUEUE_ALIASING,
    CAUSE_LAZY_LOADING,
    CAUSE_LAUNCH_BLOCKING,
    CAUSE_LIMIT
};

extern const struct cause_type {
    const char *name;
    const char *summary;
    const char *example; // two lines
    const char *fix;     // the usual one; a finding's own may be more particular
} cause_types[CAUSE_LIMIT];

// Ignores letter case. CAUSE_LIMIT if there is none of that name.
enum cause cause_named(const char *name);
