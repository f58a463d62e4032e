// Has CUPTI time copies between GPUs, where that cannot harm the program's graphs.
#pragma once

#include <stdbool.h>

// As recording begins, which is `late` if CUDA has started, and as it ends.
void peer_copies_start(bool late);
void peer_copies_stop(void);
// At the entry of each call that captures, makes or launches a graph.
void peer_copies_yield_to_graphs(void);
