// Receives CUPTI's runtime and driver callbacks, and records the calls that they stand for.
#pragma once

#include <stdbool.h>

// Only the cures get callbacks until the others are enabled.
bool callbacks_subscribe(void);
bool callbacks_enable(void);
void callbacks_disable(void);
// Whether the driver has reported a call, and so has finished starting.
bool callbacks_saw_driver(void);
