#include "analyzer/rules/evidence.h"
#include "analyzer/rules/rules.h"

#define FULL_SHARE 0.6

static bool fills_gpu(const struct model *model, const struct call *call, const struct step *step)
{
    return call->operation_count && step->share >= FULL_SHARE &&
           model->operations[call->first_operation].shape != NONE &&
           occupancy_of(model, &model->operations[call->first_operation]).capacity;
}

// A full GPU is worth saying only to someone who tried to overlap kernels on one GPU.
static uint32_t count_kernel_streams(const struct inquiry *inquiry, int64_t *kernel_time)
{
    const struct model *model = inquiry->model;
    g_autofree int64_t *times = g_new0(int64_t, model->stream_count);
    for (const struct call *call = model->calls; call < model->calls + model->call_count; call++)
        if ((call->marks & MARK_IN_SCOPE) && (call->marks & MARK_WORK) &&
            call_role(call) == ROLE_LAUNCH) {
            times[call->stream] += time_on_gpu(model, call);
            *kernel_time += time_on_gpu(model, call);
        }
    g_autofree uint32_t *counts = g_new0(uint32_t, model->device_count);
    uint32_t most = 0;
    for (uint32_t i = 0; i < model->stream_count; i++) {
        uint32_t *count = &counts[model->contexts[model->streams[i].context].device];
        *count += times[i] > *kernel_time / (20 * (int64_t)MAX(inquiry->stream_count, 1));
        most = MAX(most, *count);
    }
    return most;
}

void rule_gpu_full(struct inquiry *inquiry)
{
    static const struct spread_fault fault = {CAUSE_GPU_FULL, ROLE_BIT(ROLE_LAUNCH), fills_gpu,
                                              .weigh = time_on_gpu};
    const struct model *model = inquiry->model;
    int64_t kernel_time = 0;
    uint32_t streams = inquiry->stream_count > 1 ? count_kernel_streams(inquiry, &kernel_time) : 0;
    struct proposal *proposal = streams > 1 ? propose_spread(inquiry, &fault) : NULL;
    if (!proposal)
        return;
    if (proposal->weight < kernel_time / 2 || proposal->weight < model->elapsed / 10) {
        g_ptr_array_remove(inquiry->proposals, proposal);
        return;
    }
    const struct operation *kernel =
        &model->operations[proposal_call(inquiry, proposal)->first_operation];
    const struct shape *shape = &model->shapes[kernel->shape];
    struct occupancy occupancy = occupancy_of(model, kernel);
    proposal->certainty = CERTAINTY_INFORMATION;
    set_text(&proposal->title, "%s fills the GPU by itself", shape->name);
    proposal_say(
        proposal,
        "It launches %s blocks, and the GPU holds %s of them at once (%s on each of %u multiprocessors), limited by %s: a block has %u threads of %u registers, and %s of shared memory.",
        COUNT(kernel->size), COUNT(occupancy.capacity),
        COUNT(occupancy.capacity / occupancy.multiprocessors), occupancy.multiprocessors,
        limit_names[occupancy.limit], shape->threads, shape->registers, BYTES(shape->shared_bytes));
    proposal_say(proposal, "%u streams would overlap with grids of at most %s blocks.", streams,
                 COUNT(occupancy.capacity / streams));
    if (occupancy.limit == LIMIT_SHARED_MEMORY || occupancy.limit == LIMIT_REGISTERS)
        set_text(
            &proposal->fix,
            "more streams or non-blocking streams will not help. If the kernel can do with %s %s, more blocks would fit.",
            occupancy.limit == LIMIT_REGISTERS ? "fewer" : "less", limit_names[occupancy.limit]);
}
