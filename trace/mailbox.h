// How `cctrace start` and `stop` reach a process: a System V segment of mode 0600, which is marked
// for removal at once. So the kernel admits only the owner, the process needs no signal and no
// descriptor, and nothing is left behind however it ends.
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAILBOX_MAGIC UINT64_C(0x3178626d74636389)

// A request says what is wanted, not what to do, so a sender that dies leaves nothing to undo.
struct mailbox {
    _Atomic uint64_t magic;
    _Atomic uint32_t wants_window;
    _Atomic uint32_t requests, answers; // counts, and the words that the two sides wait on
    _Atomic uint32_t has_window;
    char text[2 * PATH_MAX]; // the path of the last window's trace, or why it did not open
};

// Until the count is no longer `seen`, or a time of CLOCK_MONOTONIC if one is given.
static inline void mailbox_wait(_Atomic uint32_t *count, uint32_t seen,
                                const struct timespec *deadline)
{
    syscall(SYS_futex, count, FUTEX_WAIT_BITSET, seen, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

static inline void mailbox_wake(_Atomic uint32_t *count)
{
    syscall(SYS_futex, count, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

// Returns the count that `answers` will reach.
static inline uint32_t mailbox_ring(struct mailbox *mailbox)
{
    uint32_t number = ++mailbox->requests;
    mailbox_wake(&mailbox->requests);
    return number;
}
