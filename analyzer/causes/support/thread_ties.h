// Signs that threads on the legacy default stream rely on the order that it gives their work.
#pragma once

#include "analyzer/replay/program.h"

struct thread_ties {
    // They keep waking each other, as PyTorch's backward pass and its caller do.
    bool take_turns;
    // The same, counting Python code that each of them runs, where the GIL would explain it.
    bool pass_lock;
    bool buffers_are_known;
    const struct access *common_buffer; // two of them are given it, and one may write it; or NULL
};

struct thread_ties thread_ties_find(const struct program *program);
