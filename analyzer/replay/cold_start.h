// Of several calls in a row that map or unmap a block, the first takes longest: it finds the driver
// cold. If a fix removes it, the first that stays is slowed instead.
#pragma once

#include "analyzer/replay/action.h"

// Takes a thread's edited steps in turn. `cold_time` is the result for the one before: what the
// slowest removed call of a row took, while the rest of that row is still to come; else 0.
float cold_start_hand_on(const struct program *program, uint32_t step, struct action *action,
                         float cold_time);
