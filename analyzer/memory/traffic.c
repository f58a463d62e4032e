#include "analyzer/memory/traffic.h"

#include "analyzer/thresholds.h"

// Of the memory's nominal bandwidth, as copies on an H200 reach.
#define USABLE_BANDWIDTH 0.88

struct traffic {
    double given, writable; // bytes
    double capacity;        // the bytes that the memory could have moved in the kernels' time
    uint32_t launches, last_call;
    bool has_parts; // some buffer is a part of an allocation, or of an unknown one
};

static void add_access(const struct model *model, const struct access *access,
                       struct traffic *traffic)
{
    const struct call *launch = &model->calls[access->call];
    if (!traffic->launches || traffic->last_call != access->call) {
        traffic->launches++;
        traffic->last_call = access->call;
        traffic->capacity +=
            (double)(launch->gpu_end - launch->gpu_start) * USABLE_BANDWIDTH *
            model->devices[model->contexts[launch->context].device].memory_bytes_per_ns;
    }
    if (access->allocated_by == NONE || access->address != access->allocation) {
        traffic->has_parts = true;
        return;
    }
    double bytes = (double)model_bytes(model, &model->calls[access->allocated_by]);
    traffic->given += bytes;
    traffic->writable += access->may_write ? bytes : 0;
}

// A kernel that is given whole allocations is taken to read each once, and to write those that it
// may. One that had no time to go through them used only a part, of unknown size.
static float share_of(const struct traffic *traffic)
{
    if (traffic->has_parts || traffic->given >= traffic->capacity ||
        traffic->given < (double)traffic->launches * LEAST_UNCACHED_BYTES)
        return 0;
    return (float)MIN((traffic->given + traffic->writable) / traffic->capacity, 1);
}

float *traffic_find(const struct accesses *accesses)
{
    const struct model *model = accesses->model;
    g_autofree struct traffic *traffics = g_new0(struct traffic, model->source_count);
    for (const struct access *access = accesses->items; access != accesses_end(accesses); access++)
        if (!access->on_host && call_role(&model->calls[access->call]) == ROLE_LAUNCH)
            add_access(model, access, &traffics[model->calls[access->call].source]);
    float *shares = g_new(float, model->source_count);
    for (uint32_t i = 0; i < model->source_count; i++)
        shares[i] = share_of(&traffics[i]);
    return shares;
}
