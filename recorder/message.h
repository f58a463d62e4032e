// The library's own lines on standard error.
#pragma once

#include <stdbool.h>

void message_remember_stderr(void);
// Whether a descriptor leads to the standard error that the program started with. Even 2 does not
// once the program has closed it or given it to a file of its own.
bool message_shares_file(int fd);
// Adds the prefix and the newline. Raises no signal and bypasses the program's stdio.
__attribute__((format(printf, 1, 2))) void message(const char *format, ...);
