// The library's own lines on standard error.
#pragma once

#include <stdbool.h>

void message_remember_stderr(void);
// False once the program has closed descriptor 2 or given it to a file of its own.
bool message_stderr_is_intact(void);
// Adds the prefix and the newline. Raises no signal and bypasses the program's stdio.
__attribute__((format(printf, 1, 2))) void message(const char *format, ...);
