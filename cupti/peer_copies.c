// What CUPTI 12.9 to 13.1 were seen to do, on one GPU:
// - With records of peer copies on, a flush can make a graph that copies within the GPU fault at
//   its first launch. Flushes cannot be avoided, since CUPTI's own thread makes them too.
// - In 13.0, turning those records off cures that only if they were on before any context.
#include "cupti/peer_copies.h"

#include <stdatomic.h>

#include "cupti/api.h"
#include "recorder/facts.h"
#include "trace/format.h"

static atomic_bool has_yielded;

static bool endanger_graphs(void)
{
    return cupti.version < CUPTI_13_2;
}

// No lock may be held across CUPTI, so each thread turns the records off until one has done so.
void peer_copies_yield_to_graphs(void)
{
    if (has_yielded || !endanger_graphs())
        return;
    peer_copies_stop();
    if (!atomic_exchange(&has_yielded, true))
        facts_record(TRACE_FACT_NO_PEER_COPIES, "1");
}

void peer_copies_start(bool late)
{
    if (late && endanger_graphs())
        peer_copies_yield_to_graphs();
    else
        cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
}

void peer_copies_stop(void)
{
    cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY2);
}
