#include "analyzer/findings/plan.h"

#include <string.h>

#include "analyzer/base/heap.h"
#include "analyzer/findings/alike.h"
#include "analyzer/findings/price.h"
#include "analyzer/thresholds.h"

// How far into the search each stage may go: so many simulated steps, and so many whole replays
// more. Beyond that the search is cut short, never the figures. Folding keeps a program with a loop
// short, however long it ran, so its search has room for any number of replays that it is likely to
// need.
static const struct allowance {
    uint64_t steps, replays, replays_if_short;
} for_screening = {1500000, 3, 600}, for_ordering = {2000000, 4, 900},
  for_ranges = {2500000, 4, 1000};
enum {
    SHORT_PROGRAM = 100000, // steps
    MOST_MASKING = 8
};

// Proposals that are alike, and are tried as one.
struct candidate {
    GPtrArray *group;
    guint major;     // how many of its first are worth the threshold by themselves
    int64_t alone;   // on top of the edits that the plan started from
    int64_t gain;    // on top of the plan so far
    int64_t promise; // decides which are priced if there is no time for all
    uint64_t effort; // of its replay
    bool chosen;     // for the edits being tried
};

struct search {
    struct plan *plan;
    int64_t threshold; // the least saving worth a finding
    GArray *candidates;
    int64_t base; // the likely saving of the plan so far
};

static GArray *new_edits(const GArray *from)
{
    return from ? g_array_copy((GArray *)from) : g_array_new(false, false, sizeof(struct edit));
}

static void add_edits(GArray *edits, const GPtrArray *group)
{
    alike_add_edits(edits, group, 0, group->len);
}

void plan_init(struct plan *plan, struct replay *replay, const struct report *report,
               const struct plan *earlier)
{
    *plan = (struct plan){replay,
                          report,
                          .given = new_edits(earlier ? earlier->edits : NULL),
                          .edits = new_edits(earlier ? earlier->edits : NULL),
                          .steps = g_array_new(false, false, sizeof(struct saving)),
                          .priced = g_array_new(false, false, sizeof(struct priced)),
                          .minor = g_ptr_array_new()};
}

void plan_clear(struct plan *plan)
{
    GArray *arrays[] = {plan->given, plan->edits, plan->steps, plan->priced};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (arrays[i])
            g_array_unref(arrays[i]);
    g_clear_pointer(&plan->minor, g_ptr_array_unref);
    *plan = (struct plan){0};
}

static bool affords(const struct plan *plan, struct allowance allowance, uint64_t more)
{
    uint64_t size = replay_size(plan->replay);
    uint64_t replays = size <= SHORT_PROGRAM ? allowance.replays_if_short : allowance.replays;
    return replay_effort(plan->replay) + more < allowance.steps + replays * size;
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
            add_edits(edits, candidate_at(search, i)->group);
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
    add_edits(edits, candidate->group);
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

static void dismiss(struct plan *plan, GPtrArray *group)
{
    g_ptr_array_extend(plan->minor, group, NULL, NULL);
}

// With no time to leave each out in turn, faults that mask each other are sought among the few that
// promise most.
static void keep_promising_group(const struct search *search, bool *worthy, int64_t unexplained)
{
    for (guint size = 2; size <= MOST_MASKING; size *= 2) {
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
    bool hopeless = all < search->threshold / 2;
    for (; priced < search->candidates->len &&
           (hopeless || !priced || affords(search->plan, for_screening, 0));
         priced++) {
        struct candidate *candidate = candidate_at(search, priced);
        uint64_t effort = replay_effort(plan->replay);
        uint64_t expected = priced ? candidate[-1].effort : replay_size(plan->replay);
        candidate->alone = candidate->gain =
            hopeless ? 0
                     : gain_of_one(search, priced, affords(search->plan, for_screening, expected));
        candidate->effort = replay_effort(plan->replay) - effort;
        separate += MAX(candidate->alone, 0);
    }
    bool masking =
        all - separate >= search->threshold / 2 ||
        affords(search->plan, for_screening, search->candidates->len * replay_size(plan->replay));
    g_autofree bool *worthy = g_new0(bool, search->candidates->len);
    for (guint i = 0; i < priced; i++)
        worthy[i] = candidate_at(search, i)->alone >= search->threshold ||
                    (!hopeless && masking &&
                     affords(search->plan, for_screening, replay_size(plan->replay)) &&
                     all - gain_without(search, candidate_at(search, i)) >= search->threshold);
    bool out_of_time = !hopeless && !affords(plan, for_screening, replay_size(plan->replay));
    if (out_of_time && all - separate >= MAX(search->threshold, separate))
        keep_promising_group(search, worthy, all - separate);
    for (guint i = priced; i < search->candidates->len; i++)
        plan->unpriced += !worthy[i];
    for (guint i = 0; i < search->candidates->len; i++)
        plan->cut_short |= !worthy[i] && (i >= priced || (out_of_time && masking));
    for (guint i = 0; i < search->candidates->len; i++) {
        if (worthy[i])
            *candidate_at(search, kept++) = *candidate_at(search, i);
        else
            dismiss(plan, candidate_at(search, i)->group);
    }
    g_array_set_size(search->candidates, kept);
}

// Without time for it, the lesser sites of a group stay in.
static void prune_groups(struct search *search)
{
    struct plan *plan = search->plan;
    choose_all(search, true);
    for (guint i = 0; i < search->candidates->len; i++) {
        struct candidate *candidate = candidate_at(search, i);
        if (!affords(plan, for_ordering, MOST_MASKING * candidate->effort))
            continue;
        candidate->chosen = false;
        g_autoptr(GArray) others = chosen_edits(search);
        candidate->chosen = true;
        struct pruning pruning = {plan->replay, plan->edits, others, search->threshold};
        candidate->major = alike_prune(&pruning, candidate->group, plan->minor);
        candidate->alone = candidate->gain = gain_of_one(search, i, false);
    }
}

// Chooses the fewest candidates that keep most of what all would gain, if they mask each other.
static bool choose_masking_group(struct search *search, int64_t best_single)
{
    choose_all(search, true);
    int64_t gain = gain_of_chosen(search), separate = 0;
    if (gain < search->threshold || gain < MASKING_FACTOR * best_single / 2)
        return false;
    for (guint i = search->candidates->len; i-- > 0 && affords(search->plan, for_ordering, 0);) {
        int64_t without = gain_without(search, candidate_at(search, i));
        if (without > gain / 2 && without >= search->threshold) {
            candidate_at(search, i)->chosen = false;
            gain = without;
        }
    }
    for (guint i = 0; i < search->candidates->len; i++)
        separate += candidate_at(search, i)->chosen ? MAX(candidate_at(search, i)->gain, 0) : 0;
    return gain > best_single &&
           (gain > MASKING_FACTOR * separate || best_single < search->threshold);
}

static int64_t credit_of(const struct candidate *candidate)
{
    const struct proposal *lead = candidate->group->pdata[0];
    return cause_credit(lead->cause, lead->certainty != CERTAINTY_SURE, candidate->gain);
}

// False if nothing more is worth a step.
static bool choose_step(struct search *search, bool gains_are_fresh)
{
    struct candidate *best = candidate_at(search, 0);
    for (guint i = 0; i < search->candidates->len; i++) {
        struct candidate *candidate = candidate_at(search, i);
        if (!gains_are_fresh)
            candidate->gain = gain_of_one(search, i, true);
        bool is_better = candidate->gain >= search->threshold && best->gain >= search->threshold
                             ? credit_of(candidate) > credit_of(best)
                             : candidate->gain > best->gain;
        best = is_better ? candidate : best;
    }
    if (search->candidates->len > 1 && choose_masking_group(search, best->gain))
        return true;
    choose_all(search, false);
    best->chosen = true;
    return best->gain >= search->threshold;
}

// `alone` may owe something to the steps of an earlier search.
static bool gains_by_itself(const struct search *search, const struct candidate *candidate)
{
    const struct plan *plan = search->plan;
    g_autoptr(GArray) edits = edits_with(plan->given, candidate);
    return candidate->alone >= search->threshold &&
           gain_between(plan->replay, plan->given, edits, SCENARIO_LIKELY) >= search->threshold;
}

static struct saving price_alone(const struct search *search, const struct candidate *candidate)
{
    struct plan *plan = search->plan;
    if (!affords(plan, for_ranges, candidate->effort) && plan->steps->len)
        return price_of_part(
            g_array_index(plan->steps, struct saving, plan->steps->len - 1), candidate->alone,
            ((const struct proposal *)candidate->group->pdata[0])->one_off ? 0 : candidate->alone);
    g_autoptr(GArray) edits = edits_with(plan->given, candidate);
    return price(plan->replay, plan->report, plan->given, edits);
}

// Each of a group gets its own figure if that is worth having, and else the whole group's.
static void add_priced(const struct search *search, const struct candidate *candidate,
                       struct priced all)
{
    struct plan *plan = search->plan;
    const struct program *program = replay_program(plan->replay);
    all.lead = candidate->group->pdata[0];
    all.alike_saving = all.saving;
    for (guint i = 0; i < candidate->group->len; i++) {
        struct priced one = all;
        one.proposal = candidate->group->pdata[i];
        one.shared |= candidate->group->len > 1;
        g_autoptr(GArray) edits = new_edits(plan->given);
        alike_add_edits(edits, candidate->group, i, i + 1);
        int64_t own = candidate->group->len > 1 && i < candidate->major
                          ? gain_between(plan->replay, plan->given, edits, SCENARIO_LIKELY)
                          : 0;
        if (own >= search->threshold) {
            g_autoptr(GArray) before = edits_widened(program, plan->given);
            g_autoptr(GArray) after = edits_widened(program, edits);
            one.saving = price_of_part(all.saving,
                                       gain_between(plan->replay, before, after, SCENARIO_LIKELY),
                                       MIN(own, all.saving.in_loops));
            one.shared = one.follows = false;
        }
        g_array_append_val(plan->priced, one);
    }
}

static bool replaces(const struct proposal *planned, const struct proposal *other)
{
    for (guint i = 0; planned->stands_alone && planned->reach == REACH_REPLACES &&
                      planned->zone == other->zone && i < planned->edits->len;
         i++)
        if (g_array_index(planned->edits, struct edit, i).site == other->site)
            return true;
    return false;
}

// Once a sure fix has done away with some calls, there is nothing in them to improve.
static void drop_replaced(const struct search *search)
{
    const GArray *priced = search->plan->priced;
    for (guint i = search->candidates->len; i-- > 0;) {
        struct candidate *candidate = candidate_at(search, i);
        const struct proposal *lead = candidate->group->pdata[0];
        for (guint j = candidate->group->len; j-- > 0 && !lead->stands_alone;)
            for (guint k = 0; k < priced->len; k++) {
                const struct proposal *planned = g_array_index(priced, struct priced, k).proposal;
                if (planned->certainty != CERTAINTY_SURE ||
                    !replaces(planned, candidate->group->pdata[j]))
                    continue;
                g_ptr_array_remove_index(candidate->group, j);
                candidate->major -= j < candidate->major;
                break;
            }
        if (!candidate->group->len)
            g_array_remove_index(search->candidates, i);
    }
}

// `masked` says that the chosen candidates mask each other, and share a figure.
static void take_step(struct search *search, bool masked)
{
    struct plan *plan = search->plan;
    g_autoptr(GArray) before = g_array_ref(plan->edits);
    GArray *after = chosen_edits(search);
    g_array_unref(plan->edits);
    plan->edits = after;
    struct saving total = price(plan->replay, plan->report, plan->given, plan->edits);
    g_array_append_val(plan->steps, total);
    guint kept = 0;
    for (guint i = 0; i < search->candidates->len; i++) {
        struct candidate *candidate = candidate_at(search, i);
        if (!candidate->chosen) {
            *candidate_at(search, kept++) = *candidate;
            continue;
        }
        bool on_its_own = !masked && gains_by_itself(search, candidate);
        struct priced priced = {NULL,
                                on_its_own ? price_alone(search, candidate)
                                           : price(plan->replay, plan->report, before, plan->edits),
                                (int)plan->steps->len - 1, .shared = !on_its_own};
        priced.follows = !on_its_own && plan->steps->len > 1;
        add_priced(search, candidate, priced);
    }
    g_array_set_size(search->candidates, kept);
    drop_replaced(search);
    search->base = replay_saving(plan->replay, plan->edits, SCENARIO_LIKELY);
}

static int compare_promises(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->promise, a->promise);
}

// One fix for many sites promises what the faults at all of them weigh.
static void sort_by_promise(GArray *candidates, const GPtrArray *proposals)
{
    g_autoptr(GHashTable) by_site = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < proposals->len; i++) {
        struct proposal *proposal = proposals->pdata[i];
        if (!proposal->stands_alone)
            g_hash_table_insert(by_site, GUINT_TO_POINTER(proposal->site), proposal);
    }
    for (guint i = 0; i < candidates->len; i++) {
        struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        const struct proposal *lead = candidate->group->pdata[0];
        for (guint j = 0; j < candidate->group->len; j++)
            candidate->promise += ((const struct proposal *)candidate->group->pdata[j])->weight;
        for (guint j = 0; lead->stands_alone && j < lead->edits->len; j++) {
            uint32_t site = g_array_index(lead->edits, struct edit, j).site;
            const struct proposal *there = g_hash_table_lookup(by_site, GUINT_TO_POINTER(site));
            candidate->promise += there ? there->weight : 0;
        }
    }
    g_array_sort(candidates, compare_promises);
}

static int compare_gains(const void *left, const void *right)
{
    return COMPARE(((const struct candidate *)right)->gain, ((const struct candidate *)left)->gain);
}

void plan_extend(struct plan *plan, const GPtrArray *proposals, int64_t threshold)
{
    g_autoptr(GPtrArray) groups = alike_groups(replay_program(plan->replay)->model, proposals);
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
    for (guint i = 0; i < groups->len; i++)
        g_array_append_val(candidates, ((struct candidate){groups->pdata[i]}));
    if (!candidates->len)
        return;
    struct search search = {plan, threshold, candidates,
                            replay_saving(plan->replay, plan->edits, SCENARIO_LIKELY)};
    sort_by_promise(candidates, proposals);
    screen(&search);
    prune_groups(&search);
    g_array_sort(candidates, compare_gains);
    // No replay from here on takes more than those of all candidates did.
    uint64_t effort = 0;
    for (guint i = 0; i < candidates->len; i++)
        effort = MIN(effort + candidate_at(&search, i)->effort, replay_size(plan->replay));
    for (bool fresh = true; candidates->len; fresh = false) {
        guint count = 0;
        bool ordered = affords(plan, for_ordering, candidates->len * effort);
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
        if (gains_by_itself(&search, candidate))
            add_priced(&search, candidate,
                       (struct priced){NULL, price_alone(&search, candidate), -1});
        else
            dismiss(plan, candidate->group);
    }
}

int64_t plan_further_saving(const struct plan *plan, const GPtrArray *proposals)
{
    g_autoptr(GArray) edits = new_edits(plan->edits);
    add_edits(edits, proposals);
    return gain_between(plan->replay, plan->edits, edits, SCENARIO_LIKELY);
}

bool plan_price_one(const struct plan *plan, const struct proposal *proposal, struct saving *saving)
{
    if (!affords(plan, for_ranges, 0))
        return false;
    *saving = price(plan->replay, plan->report, plan->given, proposal->edits);
    return true;
}
