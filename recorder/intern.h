// Gives each distinct string, stack and kernel shape one id, with no lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Ids beyond this belong to no value in particular.
enum {
    INTERN_SLOTS = 1 << 19
};

bool intern_start(void);
// For a new trace, which holds none of them.
void intern_forget(void);
// Values are told apart by a hash of the bytes and `salt`.
uint32_t intern(const void *bytes, size_t size, uint64_t salt);
// Whoever finds an id unwritten writes its record, then marks it. Threads that meet a value
// together each write it, since the process may end before the first of them runs again.
bool intern_is_written(uint32_t id);
void intern_mark_written(uint32_t id);
// 0 for NULL.
uint32_t intern_string(const char *text);
