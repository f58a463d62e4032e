// The steps that build a model, in their order. Private to this folder.
#pragma once

#include "analyzer/base/parallel.h"
#include "analyzer/model/model.h"
#include "analyzer/thresholds.h"

// A stream as calls and records name it. A call knows only its own current context.
struct raw_stream {
    uint32_t id, context;
    enum trace_stream_kind kind;
    int32_t priority;
    uint32_t owner; // the thread of a per-thread stream
    bool confirmed; // by a CUPTI record
};

// A record of buffers, a watch or a hash.
struct sighting {
    uint32_t call; // a correlation id until the calls have been joined
    struct trace_record *record;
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
    const char *path;
    GHashTable *strings;     // id to text
    GHashTable *shapes;      // id to struct trace_shape
    GHashTable *threads;     // id to struct thread
    GHashTable *stream_keys; // context and id to an index in `streams`, plus one
    GArray *streams, *devices, *contexts, *links, *overheads, *range_begins, *range_ends;
    GArray *stalls, *stream_names, *sightings, *samples;
    GArray *untimed; // the correlation of each GPU record that came with no times
    GArray *callers; // the id of each thread that made calls, which they refer to by its place here
    uint64_t record_bytes, address_space;
    bool has_whole_graphs;
};

bool build_read(struct building *building, GError **error);
void build_topology(struct building *building);
void build_call_names(struct building *building);
bool build_join(struct building *building, GError **error);
bool build_graph_nodes(struct building *building, GError **error); // a part of that
void build_ranges(struct building *building);
void build_shapes(struct building *building);
void build_sites(struct building *building);
void build_namesakes(struct model *model);
void build_meaning(struct model *model);
void build_observations(struct building *building);
void build_host_samples(struct building *building);
void build_stream_names(struct building *building);
void build_losses(struct model *model);
void build_explanations(struct model *model);
void build_backlog(struct model *model);
bool build_scope(struct model *model, const struct scope *scope, GError **error);

// Whether the model may have so many more operations than the trace has records.
bool building_has_room(const struct building *building, uint64_t operations, GError **error);
// False for a time that no run can have reached.
bool building_time(const struct building *building, uint64_t raw, int64_t *time);
// The index of the thread with this id in the trace, or NONE.
uint32_t building_thread(const struct building *building, uint32_t id);
const char *building_string(const struct building *building, uint32_t id);

// Marks each call whose work met a full GPU or a busy copy engine, for build_explanations to weigh.
// The search reads the operations, and so runs beside the stages that give the calls their meaning.
struct resource_search {
    struct model *model;
    uint32_t *blockers; // by call: the operation that it waited for, plus one
    struct task task;
};

void resource_search_start(struct resource_search *search, struct model *model);
void resource_search_finish(struct resource_search *search);
