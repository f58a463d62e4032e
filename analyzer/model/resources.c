// Finds the work that began just as a full GPU or a busy copy engine made room for it.
#include "analyzer/model/building.h"
#include "analyzer/model/heap.h"
#include "analyzer/model/occupancy.h"

enum {
    SHARE_UNIT = 1 << 20,
    MOST_RESIDENT_KERNELS = 128
};

struct lane_state {
    struct heap running; // operations by end, tagged with their share
    uint64_t share;
    uint32_t largest; // the running operation that most deserves the blame
    uint32_t largest_share;
};

static void note_start(struct model *model, struct lane_state *lane, uint32_t index,
                       struct claim claim)
{
    const struct operation *operation = &model->operations[index];
    uint32_t share = (uint32_t)(claim.share * SHARE_UNIT);
    while (lane->running.count && lane->running.items[0].key < operation->start - CLOCK_SKEW) {
        struct keyed ended = heap_pop(&lane->running);
        lane->share -= ended.tag;
        if (ended.index == lane->largest)
            lane->largest_share = 0;
    }
    struct call *call = operation->call == NONE ? NULL : &model->calls[operation->call];
    if (call && call->first_operation == index && lane->running.count) {
        const struct operation *other =
            &model->operations[lane->largest_share ? lane->largest : lane->running.items[0].index];
        // Contexts take turns on the GPU.
        bool foreign = model->contexts[model->streams[other->stream].context].owner !=
                       model->contexts[model->streams[operation->stream].context].owner;
        if (other->call != operation->call && (lane->share + share > SHARE_UNIT || foreign ||
                                               lane->running.count >= MOST_RESIDENT_KERNELS)) {
            call->reason = claim.lane == LANE_KERNELS ? REASON_NO_ROOM : REASON_COPY_ENGINE;
            call->blocker = other->call;
        }
    }
    heap_push(&lane->running, (struct keyed){operation->end, index, share});
    lane->share += share;
    if (share >= lane->largest_share) {
        lane->largest = index;
        lane->largest_share = share;
    }
}

void build_resource_waits(struct model *model)
{
    size_t count = (size_t)model->device_count * LANE_COUNT;
    g_autofree struct lane_state *lanes = g_new0(struct lane_state, count);
    for (uint32_t i = 0; i < model->operation_count; i++) {
        uint32_t index = model->operations_by_start[i];
        struct claim claim = claim_of(model, &model->operations[index]);
        if (claim.lane != LANE_NONE)
            note_start(model, &lanes[claim.device * LANE_COUNT + claim.lane], index, claim);
    }
    for (size_t i = 0; i < count; i++)
        heap_clear(&lanes[i].running);
}
