// Prices edits: a saving is the difference between two replays.
#pragma once

#include "analyzer/replay/edits.h"
#include "analyzer/replay/schedule.h"

// With site NONE, the edits apply everywhere.
struct site_edit {
    uint32_t site;
    unsigned edits;
};

struct replay;

struct replay *replay_new(const struct program *program);
void replay_free(struct replay *replay);

// By how much an unedited replay misses the trace; positive if it takes longer.
int64_t replay_miss(struct replay *replay);
// The time that tracing is estimated to have added.
int64_t replay_tracer_cost(struct replay *replay);
// `edits` is an array of struct site_edit. The result may be negative.
int64_t replay_saving(struct replay *replay, const GArray *edits, enum scenario scenario);
// Works out two likely savings side by side, where that is quicker than asking for each in turn.
void replay_prepare_pair(struct replay *replay, const GArray *first, const GArray *second);
// Begins on another core what replay_saving will be asked. With NULL, what any edits would need.
void replay_start_saving(struct replay *replay, const GArray *edits, enum scenario scenario);
// One entry for each of the model's calls, in the likely scenario. The caller frees it.
struct scheduled *replay_schedule(struct replay *replay, const GArray *edits);
// Steps simulated so far in the likely scenario: a measure that is the same on every machine.
uint64_t replay_effort(struct replay *replay);
// The effort of a replay that can skip nothing.
uint64_t replay_size(const struct replay *replay);
