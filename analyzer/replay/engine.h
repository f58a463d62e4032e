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

static inline struct engine_use engine_use_of(const struct model *model, uint32_t context_index,
                                              bool on_link, float load)
{
    const struct context *context = &model->contexts[context_index];
    bool takes_turns = !on_link && !(model->devices[context->device].link_flags & TRACE_LINK_MPS);
    return (struct engine_use){context->device * ENGINES_PER_DEVICE +
                                   (on_link ? ENGINE_LINK : ENGINE_COMPUTE),
                               takes_turns ? context->owner : NONE, load};
}

static inline double engine_slowdown(const struct engine *engine)
{
    return MAX(MAX(engine->load, engine->contexts), 1);
}

static inline struct engine *engine_advance(struct engines *engines, struct engine_use use,
                                            int64_t now)
{
    struct engine *engine = &engines->all[use.engine];
    if (engine->running)
        engine->progress += (double)(now - engine->updated) / engine_slowdown(engine);
    engine->updated = now;
    return engine;
}

// This and the next bring the engine's progress up to `now`, and return it.
static inline double engines_add(struct engines *engines, struct engine_use use, int64_t now)
{
    struct engine *engine = engine_advance(engines, use, now);
    // Starting afresh sheds rounding errors, so that a run's past cannot change its future.
    if (!engine->running++)
        engine->load = engine->progress = 0;
    engine->load += use.load;
    if (use.context != NONE)
        engine->contexts += !engines->running_by_context[use.context]++;
    return engine->progress;
}

static inline double engines_remove(struct engines *engines, struct engine_use use, int64_t now)
{
    struct engine *engine = engine_advance(engines, use, now);
    engine->running--;
    engine->load -= use.load;
    if (use.context != NONE)
        engine->contexts -= !--engines->running_by_context[use.context];
    return engine->progress;
}

// When the engine will reach `progress`, if nothing changes.
static inline int64_t engine_time_of(const struct engine *engine, double progress)
{
    double left = MAX(progress - engine->progress, 0) * engine_slowdown(engine);
    return engine->updated + (int64_t)MIN(left, 0x1p60);
}
