// A GPU's arithmetic and memory, or its link to the host. When the running work asks for more than
// there is, all of it slows alike, so one clock measures the progress of all.
#pragma once

#include "analyzer/model/model.h"

enum {
    ENGINE_COMPUTE,
    ENGINE_LINK,
    ENGINES_PER_DEVICE
};

struct engine {
    double progress; // what work running since the start would have done
    int64_t updated;
    double load;
    uint32_t running;
    uint32_t contexts; // with running work; they take turns
};

// What one piece of running work puts on an engine.
struct engine_use {
    uint32_t engine;
    uint32_t context; // NONE if it takes no turns
    float load;
};

struct engines {
    struct engine *all;
    uint32_t *running_by_context;
};

void engines_init(struct engines *engines, const struct model *model);
void engines_clear(struct engines *engines);
struct engine_use engine_use_of(const struct model *model, const struct call *call, float load);
// Both bring the engine's progress up to `now`, and return it.
double engines_add(struct engines *engines, struct engine_use use, int64_t now);
double engines_remove(struct engines *engines, struct engine_use use, int64_t now);
// When the engine will reach `progress`, if nothing changes.
int64_t engine_time_of(const struct engine *engine, double progress);
