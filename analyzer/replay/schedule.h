// When a replay made each call and ran its work, on the model's clock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct scheduled {
    int64_t start, end;
    int64_t gpu_start, gpu_end; // equal if it had no work; a graph's nodes scale into this span
    uint32_t stream;            // from model.stream_count up: a stream that a fix adds
    bool replayed;              // false outside the replayed span, and for calls that a fix removes
};
