// Opens and closes a window of another process, through its mailbox.
#pragma once

#include <stdbool.h>

// `process` is an operand. Returns the path of the window's trace, to be freed; or NULL, having
// complained.
char *remote_set_window(const char *process, bool open);
