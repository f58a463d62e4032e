// What CUPTI 12.8 and 13.0 were seen to do with a graph once its nodes have been timed:
// - It stays slow until it has been launched once with neither graphs nor kernels timed.
// - Its later launches go on writing times where the last such launch had its own. So that launch's
//   records are spoilt, as would be those of any work that CUPTI gave the places to.
//
// The switches hold for the whole process. They are thrown for one launch at a time, while no other
// thread is in a call that they bear on. That takes no lock, and the others' wait is bounded: a
// launch can block on work that needs another thread's.
#include "cupti/graph_timing.h"

#include <sched.h>
#include <strings.h>
#include <sys/param.h>

#include "cupti/api.h"
#include "cupti/buffers.h"
#include "recorder/clock.h"
#include "recorder/session.h"
#include "recorder/settings.h"

enum {
    // Nodes are timed in runs of launches: at first, and then ever more seldom.
    FIRST_RUN = 6,
    LATER_RUN = 2,
    SPACING = 32,
    WIDEST_SPACING = 4096,
    // CUPTI has places for 100,000 records before it may reuse one. Some are not yet counted.
    MOST_RECORDS_BETWEEN_RUNS = 32000,
    GRAPH_SLOTS = 1 << 15,
    MOST_PROBES = 16,
    LONGEST_WAIT_TO_SWITCH_NS = 1000000,
    LONGEST_SWITCHED_NS = 20000000,
};

enum timing {
    TIMING_WHOLE,
    TIMING_NODES,
    TIMING_NOTHING
};

// Only the thread that launches a graph uses its slot, unless the table is crowded.
static struct graph {
    _Atomic uintptr_t handle;
    _Atomic uint64_t launches, run_end; // which counts launches too
    _Atomic uint64_t next_attempt;      // after a switch has failed
    _Atomic uint64_t records_then;      // when its nodes were last timed
    atomic_bool is_slow;
} graphs[GRAPH_SLOTS];

static atomic_bool is_on, is_stopping, has_launched;
static _Atomic enum timing timing; // from before the switches are thrown until they are back
static atomic_bool may_switch_back;
static atomic_int callers[SWITCHED_LIMIT];
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    uint8_t depth, kind, timing;
} self;

// Before 12.8 none of this has been tried, and the first 13.0 can deadlock in disabling kernels.
// Between profiler calls, the launches whose nodes were timed might not be kept.
void graph_timing_start(void)
{
    is_on = cupti.version >= CUPTI_12_8 && cupti.version != CUPTI_13_0 &&
            !session.follows_profiler && strcasecmp(settings.graphs, "nodes") != 0 &&
            cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE) == CUPTI_SUCCESS;
}

static void renew(struct graph *graph, uintptr_t handle)
{
    graph->handle = handle;
    graph->launches = graph->next_attempt = 0;
    graph->run_end = FIRST_RUN;
    graph->is_slow = false;
}

// A graph that loses its slot only has its nodes timed again.
static struct graph *find_graph(uintptr_t handle)
{
    size_t first = handle * UINT64_C(0x9e3779b97f4a7c15) >> 40;
    struct graph *graph = NULL;
    for (size_t i = 0; i < MOST_PROBES && (!graph || graph->handle); i++) {
        graph = &graphs[(first + i) % GRAPH_SLOTS];
        if (graph->handle == handle)
            return graph;
    }
    renew(graph, handle);
    return graph;
}

static bool disturbs(enum timing switched, enum switched_call kind)
{
    return switched == TIMING_NOTHING || (switched == TIMING_NODES && kind == SWITCHED_GRAPH_CALL);
}

static void switch_back(void)
{
    if (!atomic_exchange(&may_switch_back, false))
        return;
    cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    if (timing == TIMING_NOTHING)
        cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    timing = TIMING_WHOLE;
}

static void await_switches(enum switched_call kind)
{
    for (uint64_t start = clock_now(); disturbs(timing, kind); sched_yield())
        if (clock_now() - start > LONGEST_SWITCHED_NS)
            switch_back();
}

static bool is_alone(enum timing wanted)
{
    return callers[SWITCHED_GRAPH_CALL] == 1 &&
           (wanted != TIMING_NOTHING || !callers[SWITCHED_KERNEL_LAUNCH]);
}

static bool switch_to(enum timing wanted)
{
    // Another thread that wants to switch waits for this one to leave.
    for (enum timing whole = TIMING_WHOLE; !atomic_compare_exchange_strong(&timing, &whole, wanted);
         whole = TIMING_WHOLE) {
        callers[SWITCHED_GRAPH_CALL]--;
        await_switches(SWITCHED_GRAPH_CALL);
        callers[SWITCHED_GRAPH_CALL]++;
    }
    for (uint64_t start = clock_now(); !is_alone(wanted) || is_stopping; sched_yield())
        if (clock_now() - start > LONGEST_WAIT_TO_SWITCH_NS) {
            timing = TIMING_WHOLE;
            return false;
        }
    if (wanted == TIMING_NOTHING)
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    may_switch_back = true;
    return true;
}

static enum timing choose_timing(struct graph *graph, uint64_t number)
{
    if (number >= graph->run_end) {
        uint64_t due = MIN(graph->run_end * SPACING, graph->run_end + WIDEST_SPACING);
        if (number >= due ||
            buffers_records_seen() - graph->records_then > MOST_RECORDS_BETWEEN_RUNS)
            graph->run_end = number + LATER_RUN;
    }
    return number < graph->run_end ? TIMING_NODES : graph->is_slow ? TIMING_NOTHING : TIMING_WHOLE;
}

static enum timing prepare_launch(struct graph *graph)
{
    uint64_t number = graph->launches++;
    enum timing wanted = number < graph->next_attempt ? TIMING_WHOLE : choose_timing(graph, number);
    if (wanted == TIMING_WHOLE)
        return wanted;
    if (!switch_to(wanted)) {
        graph->next_attempt = number + 1 + MIN(number / 4, SPACING);
        if (wanted == TIMING_NODES)
            graph->run_end = MAX(graph->run_end, graph->next_attempt + LATER_RUN);
        return TIMING_WHOLE;
    }
    graph->is_slow = wanted == TIMING_NODES;
    if (graph->is_slow)
        graph->records_then = buffers_records_seen();
    return wanted;
}

void graph_timing_enter(enum switched_call kind, uintptr_t launched)
{
    bool matters = is_on && (kind == SWITCHED_GRAPH_CALL || has_launched);
    if (!(matters || self.depth) || self.depth++)
        return;
    self.kind = kind;
    for (callers[kind]++; disturbs(timing, kind); callers[kind]++) {
        callers[kind]--;
        await_switches(kind);
    }
    if (launched && !has_launched)
        has_launched = true;
    self.timing = launched ? prepare_launch(find_graph(launched)) : TIMING_WHOLE;
}

bool graph_timing_leave(uintptr_t made)
{
    if (!self.depth || --self.depth)
        return false;
    if (self.timing != TIMING_WHOLE)
        switch_back();
    if (made)
        renew(find_graph(made), made);
    callers[self.kind]--;
    return self.timing == TIMING_NOTHING;
}

void graph_timing_stop(void)
{
    is_stopping = true;
    await_switches(SWITCHED_GRAPH_CALL);
    is_on = false;
}
