// Gives each frame the id of its file, function and line, which it records once.
#pragma once

#include <limits.h>

#include "python/frames.h"

enum {
    LINES_SLOTS = 1 << 14,
    LINES_LONGEST_NAME = 256,
};

enum line_trait {
    LINE_RETURNS = 1 << 0,       // a frame that has been left stays at such an instruction
    LINE_IN_GENERATOR = 1 << 1,  // or a coroutine
    LINE_RUNS_BACKWARD = 1 << 2, // its function waits for PyTorch's backward pass
    LINE_IS_TRANSIENT = 1 << 3,  // its code is likely to be freed
};

struct line {
    uint64_t key;      // 0 if the slot is free
    uint32_t id;       // 0 for a frame that tracebacks leave out
    uint16_t contents; // a hash, where the code has no version
    uint8_t traits, uses;
};

// One thread's knowledge.
struct lines {
    const void *trace; // that holds these lines
    size_t count;
    struct line slots[LINES_SLOTS];
    char file[PATH_MAX], function[LINES_LONGEST_NAME], path[2 * PATH_MAX];
};

// NULL if the frame's code is not what it should be. The result lasts until the next call.
const struct line *lines_find(struct lines *lines, const struct interpreter *interpreter,
                              struct python_memory *memory, const struct python_frame *frame);
