// All that the observations say of a program's data. It is worked out from the whole model.
#pragma once

#include "analyzer/memory/host_uses.h"
#include "analyzer/memory/races.h"
#include "analyzer/memory/repeats.h"

struct data {
    struct accesses accesses;
    struct relations relations;
    struct host_use *host_uses; // these three are by source
    struct repeat *repeats;
    float *traffic; // see traffic_find
    GArray *races;
};

void data_init(struct data *data, const struct model *whole, const struct loops *loops);
void data_clear(struct data *data);
