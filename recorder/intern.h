// Gives each distinct string, stack and kernel shape one id, with no lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool intern_start(void);
// Values are told apart by a 64-bit hash of the bytes and `salt`. The caller that is told *is_new
// writes the value's record.
uint32_t intern(const void *bytes, size_t size, uint64_t salt, bool *is_new);
// 0 for NULL.
uint32_t intern_string(const char *text);
