// The library's start and exit.
#pragma once

#define EXPORT __attribute__((visibility("default")))

// Every entry point calls this first, since any of them may run before our constructor.
void lifecycle_prepare(void);

// Called by the driver, inside cuInit.
EXPORT int InitializeInjection(void);
