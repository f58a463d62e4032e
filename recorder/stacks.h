// Gives each call the id of its stack, and stores each distinct stack once.
#pragma once

#include <stdint.h>

struct thread;

// 0 if there is no unwinder.
uint32_t stacks_capture(struct thread *thread, uint64_t now);

// Unwinding takes the loader's lock, which a forked child would inherit held.
void stacks_hold_for_fork(void);
void stacks_release_after_fork(void);
void stacks_reset_in_child(void);
