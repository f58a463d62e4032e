#include "analyzer/findings/plan.h"

#include <string.h>

#include "analyzer/model/heap.h"

// How far into the search each stage may go: so many simulated steps, and so many whole replays
// more. Beyond that the search is cut short, never the figures.
static const struct allowance {
    uint64_t steps, replays;
} for_screening = {1500000, 3}, for_ordering = {2000000, 4}, for_ranges = {2500000, 4};
// Faults mask each other when together they are worth this many times their separate gains.
enum {
    MASKING_FACTOR = 4,
    MOST_IN_GROUP = 8
};
// Even a run of timer kernels repeats only to about one part in this many.
enum {
    REPLAY_PRECISION = 50
};

struct candidate {
    const struct proposal *proposal;
    int64_t alone;   // on top of the edits that the plan started from
    int64_t gain;    // on top of the plan so far
    int64_t promise; // decides which are priced if there is no time for all
    uint64_t effort; // of its replay
    bool chosen;     // for the edits being tried
};

struct search {
    struct plan *plan;
    GArray *candidates;
    int64_t base; // the likely saving of the plan so far
};

static GArray *new_edits(const GArray *from)
{
    return from ? g_array_copy((GArray *)from)
                : g_array_new(false, false, sizeof(struct site_edit));
}

static void add_edits(GArray *edits, const struct proposal *proposal)
{
    g_array_append_vals(edits, proposal->edits->data, proposal->edits->len);
}

void plan_init(struct plan *plan, struct replay *replay, int64_t threshold,
               const struct plan *earlier)
{
    *plan = (struct plan){replay,
                          threshold,
                          .given = new_edits(earlier ? earlier->edits : NULL),
                          .edits = new_edits(earlier ? earlier->edits : NULL),
                          .steps = g_array_new(false, false, sizeof(struct saving)),
                          .priced = g_array_new(false, false, sizeof(struct priced)),
                          .minor_edits = new_edits(NULL)};
}

void plan_clear(struct plan *plan)
{
    GArray *arrays[] = {plan->given, plan->edits, plan->steps, plan->priced, plan->minor_edits};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (arrays[i])
            g_array_unref(arrays[i]);
    *plan = (struct plan){0};
}

static bool affords(const struct search *search, struct allowance allowance, uint64_t more)
{
    struct replay *replay = search->plan->replay;
    return replay_effort(replay) + more < allowance.steps + allowance.replays * replay_size(replay);
}

static struct candidate *candidate_at(const struct search *search, guint index)
{
    return &g_array_index(search->candidates, struct candidate, index);
}

static void choose_all(const struct search *search, bool chosen)
{
    for (guint i = 0; i < search->candidates->len; i++)
        candidate_at(search, i)->chosen = chosen;
}

static GArray *chosen_edits(const struct search *search)
{
    GArray *edits = new_edits(search->plan->edits);
    for (guint i = 0; i < search->candidates->len; i++)
        if (candidate_at(search, i)->chosen)
            add_edits(edits, candidate_at(search, i)->proposal);
    return edits;
}

static int64_t gain_of_chosen(const struct search *search)
{
    g_autoptr(GArray) edits = chosen_edits(search);
    return replay_saving(search->plan->replay, edits, SCENARIO_LIKELY) - search->base;
}

static GArray *edits_with(const GArray *given, const struct candidate *candidate)
{
    GArray *edits = new_edits(given);
    add_edits(edits, candidate->proposal);
    return edits;
}

// For a loop over the candidates: the next one is priced meanwhile, if it is to be asked for.
static int64_t gain_of_one(const struct search *search, guint index, bool next_follows)
{
    struct plan *plan = search->plan;
    g_autoptr(GArray) edits = edits_with(plan->edits, candidate_at(search, index));
    if (next_follows && index + 1 < search->candidates->len) {
        g_autoptr(GArray) next = edits_with(plan->edits, candidate_at(search, index + 1));
        replay_prepare_pair(plan->replay, edits, next);
    }
    return replay_saving(plan->replay, edits, SCENARIO_LIKELY) - search->base;
}

static int64_t gain_without(const struct search *search, struct candidate *candidate)
{
    candidate->chosen = false;
    int64_t gain = gain_of_chosen(search);
    candidate->chosen = true;
    return gain;
}

static struct saving price(struct replay *replay, const GArray *before, const GArray *after)
{
    struct saving saving = {0, INT64_MAX, 0};
    replay_start_saving(replay, after, SCENARIO_BEST);
    replay_start_saving(replay, after, SCENARIO_WORST);
    for (enum scenario scenario = SCENARIO_LIKELY; scenario <= SCENARIO_WORST; scenario++) {
        int64_t gain =
            replay_saving(replay, after, scenario) - replay_saving(replay, before, scenario);
        gain = MAX(gain, 0);
        saving.likely = scenario == SCENARIO_LIKELY ? gain : saving.likely;
        saving.low = MIN(saving.low, gain);
        saving.high = MAX(saving.high, gain);
    }
    saving.low -= saving.low / REPLAY_PRECISION;
    saving.high += saving.high / REPLAY_PRECISION;
    return saving;
}

static void dismiss(struct plan *plan, const struct proposal *proposal)
{
    plan->minor++;
    add_edits(plan->minor_edits, proposal);
}

// With no time to leave each out in turn, faults that mask each other are sought among the few that
// promise most.
static void keep_promising_group(const struct search *search, bool *worthy, int64_t unexplained)
{
    for (guint size = 2; size <= MOST_IN_GROUP; size *= 2) {
        guint count = MIN(size, search->candidates->len);
        int64_t separate = 0;
        for (guint i = 0; i < search->candidates->len; i++)
            candidate_at(search, i)->chosen = i < count;
        for (guint i = 0; i < count; i++)
            separate += MAX(candidate_at(search, i)->alone, 0);
        if (gain_of_chosen(search) - separate >= unexplained / 2) {
            memset(worthy, true, count);
            return;
        }
    }
}

// Keeps what is worth it alone, or is missed when all the others are fixed: a greedy search would
// find neither of two faults that mask each other.
static void screen(struct search *search)
{
    struct plan *plan = search->plan;
    choose_all(search, true);
    int64_t all = gain_of_chosen(search), separate = 0;
    guint priced = 0, kept = 0;
    bool hopeless = all < plan->threshold / 2;
    for (; priced < search->candidates->len &&
           (hopeless || !priced || affords(search, for_screening, 0));
         priced++) {
        struct candidate *candidate = candidate_at(search, priced);
        uint64_t effort = replay_effort(plan->replay);
        uint64_t expected = priced ? candidate[-1].effort : replay_size(plan->replay);
        candidate->alone = candidate->gain =
            hopeless ? 0 : gain_of_one(search, priced, affords(search, for_screening, expected));
        candidate->effort = replay_effort(plan->replay) - effort;
        separate += MAX(candidate->alone, 0);
    }
    bool masking =
        all - separate >= plan->threshold / 2 ||
        affords(search, for_screening, search->candidates->len * replay_size(plan->replay));
    g_autofree bool *worthy = g_new0(bool, search->candidates->len);
    for (guint i = 0; i < priced; i++)
        worthy[i] =
            candidate_at(search, i)->alone >= plan->threshold ||
            (!hopeless && masking && affords(search, for_screening, replay_size(plan->replay)) &&
             all - gain_without(search, candidate_at(search, i)) >= plan->threshold);
    if (all - separate >= MAX(plan->threshold, separate) &&
        !affords(search, for_screening, replay_size(plan->replay)))
        keep_promising_group(search, worthy, all - separate);
    for (guint i = priced; i < search->candidates->len; i++)
        plan->unpriced += !worthy[i];
    for (guint i = 0; i < search->candidates->len; i++) {
        if (worthy[i])
            *candidate_at(search, kept++) = *candidate_at(search, i);
        else
            dismiss(plan, candidate_at(search, i)->proposal);
    }
    g_array_set_size(search->candidates, kept);
}

// Chooses the fewest candidates that keep most of what all would gain, if they mask each other.
static bool choose_masking_group(struct search *search, int64_t best_single)
{
    choose_all(search, true);
    int64_t gain = gain_of_chosen(search), separate = 0;
    if (gain < search->plan->threshold || gain < MASKING_FACTOR * best_single / 2)
        return false;
    for (guint i = search->candidates->len; i-- > 0 && affords(search, for_ordering, 0);) {
        int64_t without = gain_without(search, candidate_at(search, i));
        if (without > gain / 2 && without >= search->plan->threshold) {
            candidate_at(search, i)->chosen = false;
            gain = without;
        }
    }
    for (guint i = 0; i < search->candidates->len; i++)
        separate += candidate_at(search, i)->chosen ? MAX(candidate_at(search, i)->gain, 0) : 0;
    return gain > best_single &&
           (gain > MASKING_FACTOR * separate || best_single < search->plan->threshold);
}

// False if nothing more is worth a step.
static bool choose_step(struct search *search, bool gains_are_fresh)
{
    struct candidate *best = candidate_at(search, 0);
    for (guint i = 0; i < search->candidates->len; i++) {
        struct candidate *candidate = candidate_at(search, i);
        if (!gains_are_fresh)
            candidate->gain = gain_of_one(search, i, true);
        best = candidate->gain > best->gain ? candidate : best;
    }
    if (search->candidates->len > 1 && choose_masking_group(search, best->gain))
        return true;
    choose_all(search, false);
    best->chosen = true;
    return best->gain >= search->plan->threshold;
}

static struct saving price_alone(const struct search *search, const struct candidate *candidate)
{
    struct plan *plan = search->plan;
    if (!affords(search, for_ranges, candidate->effort) && plan->steps->len) {
        // With no time left for its own range, it borrows the proportions of the plan's.
        struct saving whole = g_array_index(plan->steps, struct saving, plan->steps->len - 1);
        double share = (double)candidate->alone / (double)MAX(whole.likely, 1);
        return (struct saving){candidate->alone,
                               MIN((int64_t)(share * (double)whole.low), candidate->alone),
                               MAX((int64_t)(share * (double)whole.high), candidate->alone)};
    }
    g_autoptr(GArray) edits = edits_with(plan->given, candidate);
    return price(plan->replay, plan->given, edits);
}

// `masked` says that the chosen candidates are one group, which shares a figure.
static void take_step(struct search *search, bool masked)
{
    struct plan *plan = search->plan;
    g_autoptr(GArray) before = g_array_ref(plan->edits);
    GArray *after = chosen_edits(search);
    g_array_unref(plan->edits);
    plan->edits = after;
    struct saving total = price(plan->replay, plan->given, plan->edits);
    g_array_append_val(plan->steps, total);
    guint kept = 0;
    for (guint i = 0; i < search->candidates->len; i++) {
        struct candidate *candidate = candidate_at(search, i);
        if (!candidate->chosen) {
            *candidate_at(search, kept++) = *candidate;
            continue;
        }
        bool on_its_own = !masked && candidate->alone >= plan->threshold;
        struct priced priced = {candidate->proposal,
                                on_its_own ? price_alone(search, candidate)
                                           : price(plan->replay, before, plan->edits),
                                (int)plan->steps->len - 1, .shared = !on_its_own};
        priced.follows = !on_its_own && plan->steps->len > 1;
        g_array_append_val(plan->priced, priced);
    }
    g_array_set_size(search->candidates, kept);
    search->base = replay_saving(plan->replay, plan->edits, SCENARIO_LIKELY);
}

static int compare_promises(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->promise, a->promise);
}

// One fix for many sites promises what the faults at all of them weigh.
static void sort_by_promise(GArray *candidates)
{
    struct candidate *all = (void *)candidates->data;
    g_autoptr(GHashTable) by_site = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < candidates->len; i++)
        if (!all[i].proposal->stands_alone)
            g_hash_table_insert(by_site, GUINT_TO_POINTER(all[i].proposal->site),
                                (void *)all[i].proposal);
    for (guint i = 0; i < candidates->len; i++) {
        const struct proposal *proposal = all[i].proposal;
        all[i].promise = proposal->weight;
        for (guint j = 0; proposal->stands_alone && j < proposal->edits->len; j++) {
            uint32_t site = g_array_index(proposal->edits, struct site_edit, j).site;
            const struct proposal *there = g_hash_table_lookup(by_site, GUINT_TO_POINTER(site));
            all[i].promise += there ? there->weight : 0;
        }
    }
    g_array_sort(candidates, compare_promises);
}

static int compare_gains(const void *left, const void *right)
{
    return COMPARE(((const struct candidate *)right)->gain, ((const struct candidate *)left)->gain);
}

void plan_extend(struct plan *plan, const GPtrArray *proposals)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
    for (guint i = 0; i < proposals->len; i++)
        g_array_append_val(candidates, ((struct candidate){proposals->pdata[i]}));
    if (!candidates->len)
        return;
    struct search search = {plan, candidates,
                            replay_saving(plan->replay, plan->edits, SCENARIO_LIKELY)};
    sort_by_promise(candidates);
    screen(&search);
    g_array_sort(candidates, compare_gains);
    // No replay from here on takes more than those of all candidates did.
    uint64_t effort = 0;
    for (guint i = 0; i < candidates->len; i++)
        effort = MIN(effort + candidate_at(&search, i)->effort, replay_size(plan->replay));
    for (bool fresh = true; candidates->len; fresh = false) {
        guint count = 0;
        bool ordered = affords(&search, for_ordering, candidates->len * effort);
        if (!ordered)
            choose_all(&search, true);
        else if (!choose_step(&search, fresh))
            break;
        for (guint i = 0; i < candidates->len; i++)
            count += candidate_at(&search, i)->chosen;
        take_step(&search, ordered && count > 1);
    }
    // What is left gains nothing after the plan, but may be another way to part of it.
    for (guint i = 0; i < candidates->len; i++) {
        const struct candidate *candidate = candidate_at(&search, i);
        if (candidate->alone >= plan->threshold)
            g_array_append_val(
                plan->priced,
                ((struct priced){candidate->proposal, price_alone(&search, candidate), -1}));
        else
            dismiss(plan, candidate->proposal);
    }
}

int64_t plan_minor_saving(struct plan *plan)
{
    g_autoptr(GArray) edits = new_edits(plan->edits);
    g_array_append_vals(edits, plan->minor_edits->data, plan->minor_edits->len);
    return MAX(replay_saving(plan->replay, edits, SCENARIO_LIKELY) -
                   replay_saving(plan->replay, plan->edits, SCENARIO_LIKELY),
               0);
}
