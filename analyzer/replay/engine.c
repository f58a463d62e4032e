#include "analyzer/replay/engine.h"

void engines_init(struct engines *engines, const struct model *model)
{
    engines->all = g_new0(struct engine, (size_t)model->device_count * ENGINES_PER_DEVICE);
    engines->running_by_context = g_new0(uint32_t, model->context_count);
}

void engines_clear(struct engines *engines)
{
    g_free(engines->all);
    g_free(engines->running_by_context);
}

struct engine_use engine_use_of(const struct model *model, const struct call *call, float load)
{
    const struct context *context = &model->contexts[call->context];
    enum trace_direction direction = model_direction(model, call);
    bool on_link = direction == TRACE_HOST_TO_DEVICE || direction == TRACE_DEVICE_TO_HOST;
    bool takes_turns = !on_link && !(model->devices[context->device].link_flags & TRACE_LINK_MPS);
    return (struct engine_use){context->device * ENGINES_PER_DEVICE +
                                   (on_link ? ENGINE_LINK : ENGINE_COMPUTE),
                               takes_turns ? context->owner : NONE, load};
}

static double slowdown(const struct engine *engine)
{
    return MAX(MAX(engine->load, engine->contexts), 1);
}

static struct engine *advance(struct engines *engines, struct engine_use use, int64_t now)
{
    struct engine *engine = &engines->all[use.engine];
    if (engine->running)
        engine->progress += (double)(now - engine->updated) / slowdown(engine);
    engine->updated = now;
    return engine;
}

double engines_add(struct engines *engines, struct engine_use use, int64_t now)
{
    struct engine *engine = advance(engines, use, now);
    // Starting afresh sheds rounding errors, so that a run's past cannot change its future.
    if (!engine->running++)
        engine->load = engine->progress = 0;
    engine->load += use.load;
    if (use.context != NONE)
        engine->contexts += !engines->running_by_context[use.context]++;
    return engine->progress;
}

double engines_remove(struct engines *engines, struct engine_use use, int64_t now)
{
    struct engine *engine = advance(engines, use, now);
    engine->running--;
    engine->load -= use.load;
    if (use.context != NONE)
        engine->contexts -= !--engines->running_by_context[use.context];
    return engine->progress;
}

int64_t engine_time_of(const struct engine *engine, double progress)
{
    double left = MAX(progress - engine->progress, 0) * slowdown(engine);
    return engine->updated + (int64_t)MIN(left, 0x1p60);
}
