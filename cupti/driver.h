// The few driver functions that the tracer asks, taken from the program's own libcuda.
#pragma once

#include <stdbool.h>

// NULL if the program has not loaded the driver; it is never loaded or started from here.
void *driver_symbol(const char *name);
#define DRIVER(function) ((__typeof__(&(function)))driver_symbol(#function))

bool driver_is_started(void);
// 0 if unknown.
int driver_version(void);
