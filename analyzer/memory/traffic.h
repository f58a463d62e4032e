// How fast kernels go through the GPU's memory, judging by the buffers that they are given.
#pragma once

#include "analyzer/memory/accesses.h"

// By source, the share of the memory's bandwidth that its kernels take; 0 where that is unknown.
float *traffic_find(const struct accesses *accesses);
