// The steps that build a model, in their order. Private to this folder.
#pragma once

#include "analyzer/model/model.h"

// GPU times are interpolated onto the host's clock, and can be off by this much.
#define CLOCK_SKEW (20 * US)

#define TAKE_ARRAY(model, name, array)     \
    ((model)->name##_count = (array)->len, \
     (model)->name##s = (void *)g_array_free(g_steal_pointer(&(array)), false))

// A stream as calls and records name it. A call knows only its own current context.
struct raw_stream {
    uint32_t id, context;
    enum trace_stream_kind kind;
    int32_t priority;
    uint32_t owner; // the thread of a per-thread stream
    bool confirmed; // by a CUPTI record
};

struct raw_device {
    struct device device;
    uint8_t uuid[16];
};

// What has been read but not yet tied together. Until its step has run, a field of the model that
// refers to something holds the trace's id for it, not an index.
struct building {
    struct model *model;
    const struct model_options *options;
    GHashTable *strings;     // id to text
    GHashTable *shapes;      // id to struct trace_shape
    GHashTable *threads;     // id to struct thread
    GHashTable *stream_keys; // context and id to an index in `streams`, plus one
    GArray *streams, *devices, *contexts, *links, *overheads, *range_begins, *range_ends;
    GArray *stalls;
};

bool build_read(struct building *building, GError **error);
void build_topology(struct building *building);
void build_join(struct building *building);
void build_ranges(struct building *building);
void build_sites(struct building *building);
void build_meaning(struct model *model);
// Marks each call whose work met a full GPU or a busy copy engine, for build_explanations to weigh.
void build_resource_waits(struct model *model);
void build_explanations(struct model *model);
bool build_scope(struct model *model, const struct scope *scope, GError **error);

// False for a time that no run can have reached.
bool building_time(const struct building *building, uint64_t raw, int64_t *time);
// The index of the thread with this id in the trace, or NONE.
uint32_t building_thread(const struct building *building, uint32_t id);
const char *building_string(const struct building *building, uint32_t id);
