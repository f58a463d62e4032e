// Receives CUPTI's runtime and driver callbacks, and records the calls that they stand for.
#pragma once

#include <stdbool.h>

bool callbacks_subscribe(void);
