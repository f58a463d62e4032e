// Sentences and names that several rules need.
#pragma once

#include "analyzer/model/units.h"
#include "analyzer/rules/proposal.h"

static inline const struct call *proposal_call(const struct inquiry *inquiry,
                                               const struct proposal *proposal)
{
    return &inquiry->model->calls[proposal->tally.heaviest];
}

// What the user wrote: the library call if there is one, else the CUDA call.
const char *evidence_subject(const struct inquiry *inquiry, const struct proposal *proposal);
// "reduce<int> (pipeline.cu:18 in main)". The caller frees it.
char *evidence_work(const struct model *model, const struct call *call);
// "stream 14, stream 15 and 6 more", of those marked. The caller frees it.
char *evidence_streams(const struct model *model, const bool *marked);
uint32_t count_threads(const struct inquiry *inquiry, const struct tally *tally);
// How long the calls held the host, for what, and which streams were left empty meanwhile.
void evidence_held_host(const struct inquiry *inquiry, struct proposal *proposal);
// Makes the proposal conditional on the program's giving up that need, unless waiting later meets
// it.
void evidence_needed(const struct inquiry *inquiry, struct proposal *proposal, enum need need);
// Where a figure for pinned copies comes from.
void evidence_pinned_rate(const struct inquiry *inquiry, struct proposal *proposal);
// How long a call's work waited, after it was issued, for its `reason`.
int64_t evidence_delay(const struct call *call);
int64_t time_in_call(const struct model *model, const struct call *call);
int64_t time_on_gpu(const struct model *model, const struct call *call);
// False if there are too many streams to go through them for every site.
bool evidence_can_name_streams(const struct model *model);
