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
