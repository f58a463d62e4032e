// Supplies CUPTI with buffers for activity records, and empties them.
#pragma once

#include <stdbool.h>

bool buffers_register(void);
