// Supplies CUPTI with buffers for activity records, and empties them.
#pragma once

#include "cupti/api.h"

bool buffers_register(void);
// How many buffers CUPTI holds.
long buffers_lent(void);
// How many records CUPTI has handed over.
uint64_t buffers_records_seen(void);
// Records how many records CUPTI has dropped since it was last asked.
void buffers_count_drops(CUcontext context, uint32_t stream);
// Call after each periodic flush.
void buffers_end_period(void);
