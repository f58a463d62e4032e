#include "analyzer/causes/support/cached_reads.h"
#include "analyzer/causes/support/data_evidence.h"
#include "analyzer/causes/support/evidence.h"
#include "analyzer/causes/support/library_calls.h"
#include "analyzer/causes/support/needs.h"
#include "analyzer/causes/support/pinning.h"
#include "analyzer/causes/support/rewrites.h"
#include "analyzer/thresholds.h"

// Pinning a tiny copy only spares its wait, and a library that waits by itself would still do so.
static bool may_be_unblocked(const struct step_view *at)
{
    return (call_type(at->call)->traits & TRAIT_ASYNC) && at->call->wait != WAIT_NONE &&
           (model_bytes(at->model, at->call) > LARGEST_INLINE_COPY ||
            !(model_origin(at->model, at->call)->traits & LIBRARY_TRANSFERS) ||
            is_async_transfer(at));
}

static bool is_pageable(const struct step_view *at)
{
    // A value that a library returns lands in memory of its own, which the user cannot pin.
    return (at->call->marks & MARK_PAGEABLE) && !returns_value(at) &&
           (model_bytes(at->model, at->call) >= LEAST_SLOW_COPY || may_be_unblocked(at));
}

static bool is_plain_copy(const struct step_view *at)
{
    return is_pageable(at) && !(call_type(at->call)->traits & TRAIT_ASYNC) &&
           !model_origin(at->model, at->call)->library;
}

// By site, the host buffer of all its synchronous pageable copies in the loops; 0 if there is none.
static void *find_copied_buffers(const struct program *program)
{
    uint64_t *buffers = g_new0(uint64_t, program->model->site_count + 1);
    g_autofree bool *seen = g_new0(bool, program->model->site_count + 1);
    for (uint32_t i = 0; i < program->step_count; i++) {
        struct step_view at = program_view(program, i, NULL);
        if (call_role(at.call) != ROLE_COPY || !(at.step->zone & ZONE_LOOPS))
            continue;
        uint32_t site = model_site(at.model, at.call);
        uint64_t buffer = is_plain_copy(&at) ? model_host_address(at.model, at.call) : 0;
        buffers[site] = !seen[site] || buffers[site] == buffer ? buffer : 0;
        seen[site] = true;
    }
    return buffers;
}

// The instances of a template are several sites, and one line to change.
static bool share_line(const struct model *model, uint32_t site, uint32_t other)
{
    const struct frame *a = model->sites[site].origin->site, *b = model->sites[other].origin->site;
    return site == other || (a && b && frame_same_line(a, b));
}

static uint32_t first_site_on_line(const struct model *model, uint32_t site)
{
    uint32_t first = 0;
    while (!share_line(model, first, site))
        first++;
    return first;
}

// Pinning a buffer speeds up all its copies, such as the upload of a round trip with the download.
static void pin_other_copies(const struct scan *scan, struct proposal *proposal)
{
    const struct model *model = scan->model;
    const uint64_t *buffers = program_pattern(scan->program, find_copied_buffers);
    uint64_t buffer = scan->zone & ZONE_LOOPS ? buffers[proposal->site] : 0;
    uint32_t first = proposal->site;
    bool is_shared = false;
    for (uint32_t site = 0; buffer && site < model->site_count; site++) {
        if (buffers[site] != buffer)
            continue;
        first = MIN(first, site);
        if (share_line(model, site, proposal->site))
            continue;
        proposal_edit(proposal, site, &pin_copy);
        proposal_was(proposal, CAUSE_PAGEABLE_COPY, model->sites[site].origin);
        is_shared = true;
    }
    if (!is_shared)
        return;
    proposal->first_copier = &model->sites[first_site_on_line(model, first)];
    proposal_say(proposal, "Other lines copy the same buffer, and the figure includes them.");
}

static struct proposal *propose_pinning(struct scan *scan, uint32_t site, bool deferred)
{
    struct tally tally = {0};
    if (!tally_site(scan, site, (struct selection){ROLE_BIT(ROLE_COPY), is_pageable}, &tally))
        return NULL;
    // The remedy for filling a new container or handle is to make it once, which is so already.
    if ((model_origin(scan->model, &scan->model->calls[tally.heaviest])->traits &
         LIBRARY_OWNS_MEMORY) &&
        tally_count(&tally) < LEAST_ITERATIONS) {
        tally_clear(&tally);
        return NULL;
    }
    struct proposal *proposal = propose(scan, CAUSE_PAGEABLE_COPY, site, &tally);
    const struct call *call = proposal_call(scan, proposal);
    enum need need = tally_need(&proposal->tally);
    bool download = call->direction == TRACE_DEVICE_TO_HOST;
    struct step_view first = tally_view(scan, &proposal->tally, 0);
    bool unblocks = (call_type(call)->traits & TRAIT_ASYNC) && (deferred || !need) &&
                    (!model_origin(scan->model, call)->library || is_async_transfer(&first));
    bool is_small =
        proposal->tally.bytes < (uint64_t)tally_count(&proposal->tally) * LEAST_SLOW_COPY;
    proposal_edit(proposal, site, &pin_copy);
    if (!need && needs_only_pinning(scan, &proposal->tally))
        proposal_was(proposal, CAUSE_BLOCKING_COPY, model_origin(scan->model, call));
    set_text(&proposal->title,
             unblocks || is_small ? "%s %s pageable memory blocks the host"
                                  : "%s copies slowly %s pageable memory",
             evidence_subject(scan, proposal), download ? "into" : "from");
    proposal->needs_repeating = !unblocks;
    if (!unblocks) {
        proposal->weight = proposal->tally.on_gpu;
        proposal->evident = false;
    }
    evidence_copies_held_host(scan, proposal);
    evidence_pinned_rate(scan, proposal);
    pin_other_copies(scan, proposal);
    cached_reads_add(scan, proposal);
    if (call_type(call)->traits & TRAIT_ASYNC)
        proposal_fix(
            proposal,
            "first make the host wait for the stream before it %s: a pageable copy is safe without that wait, and a pinned one is not. Then allocate the buffer with cudaMallocHost.",
            download ? "reads the destination" : "changes the source");
    else
        proposal_fix(
            proposal,
            "allocate the %s with cudaMallocHost in place of malloc or new: once, before the loop, and at its largest size. Release it with cudaFreeHost.",
            download ? "destination" : "source");
    set_text(&proposal->assumes, "%s",
             !unblocks
                 ? "the buffer is pinned once; pinning it for each copy costs more than it saves."
             : download ? "the host does not need each result before its next call."
                        : "the host does not change the buffer before the copy has run.");
    if (deferred)
        needs_weigh(scan, proposal, need);
    else if (unblocks)
        data_evidence_wait(scan, proposal);
    proposal_take_advice(scan, proposal, ADVICE_PAGEABLE);
    return proposal;
}

static void find_pageable_copy(struct scan *scan, uint32_t site)
{
    const struct proposal *proposal = propose_pinning(scan, site, false);
    if (proposal && tally_need(&proposal->tally) &&
        (call_type(proposal_call(scan, proposal))->traits & TRAIT_ASYNC))
        propose_pinning(scan, site, true);
}

const struct cause_type pageable_copy_cause = {
    .name = "pageable-copy",
    .summary =
        "A copy used pageable memory, so the driver staged it: it held the host, or ran slowly.",
    .example = "float *host = (float *)malloc(bytes);\n"
               "cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream);",
    .fix =
        "first make the host wait for the stream before it reads or changes the buffer; then allocate the buffer with cudaMallocHost.",
    .find_at_site = find_pageable_copy,
};
