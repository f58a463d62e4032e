// Starts the recorder's parts, in a process or in its forked child, and begins its traces.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Safe to call from anywhere, any number of times. `opened` runs once, when the session begins to
// record or to wait.
void startup_prepare(void (*opened)(void));
// Begins the session if need be. False if nothing can be recorded now.
bool startup_open_session(void);
// Gives a waiting session a new trace, paused. If it cannot, `fault` says why.
bool startup_open_window(char *fault, size_t size);
