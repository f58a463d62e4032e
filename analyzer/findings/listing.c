#include "analyzer/findings/listing.h"

#include "analyzer/base/heap.h"
#include "analyzer/findings/alike.h"
#include "analyzer/findings/describe.h"
#include "analyzer/findings/former_names.h"
#include "analyzer/thresholds.h"

enum {
    MOST_NOTES = 4,
    MOST_ALIKE_LISTED = 256
};

struct lister {
    struct listing *listing;
    const struct listing_options *options;
    struct replay *replay;
    const struct model *model;
    const struct loops *loops;
    struct report *report;
    GPtrArray *unlisted; // proposals that `--all` shows
    unsigned notes_left_out;
};

// A fault of the loops is judged by their time, and a one-off by the time outside them, so that
// neither depends on how long the program ran.
static int64_t threshold_of(const struct lister *lister, bool one_off)
{
    const struct report *report = lister->report;
    bool apart = lister->loops->main && !lister->model->explicit_scope;
    if (one_off && apart)
        return MAX(
            (int64_t)(ONE_OFF_SHARE * (double)(report->untraced_ns - report->loops_untraced_ns)),
            LEAST_ONE_OFF_SAVING);
    int64_t whole =
        lister->loops->main && !one_off ? report->loops_untraced_ns : report->untraced_ns;
    int64_t starved = lister->loops->main && !one_off ? report->steady.times[PART_HOST_CODE] : 0;
    return MAX(
        (int64_t)MAX(WORTHWHILE_SHARE * (double)whole, SHARE_OF_STARVATION * (double)starved),
        loops_are_lasting(lister->loops) && !one_off ? 1 : LEAST_SAVING);
}

// Drops the proposal if the user has suppressed it.
static bool suppress(const struct lister *lister, const struct proposal *proposal)
{
    const struct listing_options *options = lister->options;
    if (!options->is_suppressed)
        return false;
    struct report *scratch = report_new();
    bool suppressed = options->is_suppressed(
        describe_proposal(scratch, lister->listing->program, proposal, SEVERITY_WARNING),
        options->suppression_data);
    g_autoptr(GArray) former = former_findings(scratch, lister->listing->program->model, proposal);
    // Each is asked about, so that no rule for this fault is called unused.
    for (guint i = 0; i < former->len; i++)
        suppressed |= options->is_suppressed(&g_array_index(former, struct finding, i),
                                             options->suppression_data);
    report_free(scratch);
    if (suppressed) {
        lister->report->suppressed++;
        g_ptr_array_remove(lister->listing->proposals, (void *)proposal);
    }
    return suppressed;
}

static struct finding *list(const struct lister *lister, const struct proposal *proposal,
                            enum severity severity)
{
    struct listing *listing = lister->listing;
    g_ptr_array_add(listing->listed, (void *)proposal);
    struct finding *finding =
        describe_proposal(lister->report, listing->program, proposal, severity);
    describe_callers(lister->report, listing->program->excerpt, proposal, finding);
    finding->in_loops = lister->loops->main && !proposal->one_off;
    // Changing the line changes its calls outside the loops too.
    for (guint i = 0; proposal->zone == ZONE_LOOPS && i < listing->proposals->len; i++) {
        const struct proposal *other = listing->proposals->pdata[i];
        if (other->zone == ZONE_OUTSIDE && other->site == proposal->site &&
            other->cause == proposal->cause) {
            finding->count += tally_count(&other->tally);
            finding->blocked_ns += other->tally.blocked;
            break;
        }
    }
    return finding;
}

static void set_saving(const struct lister *lister, struct finding *finding, struct saving saving)
{
    finding->priced = true;
    finding->saving = saving;
    // With the time chosen by the user, the loops and the rest were not looked at apart.
    if (lister->model->explicit_scope && 2 * saving.in_loops < saving.likely)
        finding->in_loops = false;
}

// A site that has a finding is spoken for.
static struct finding *finding_at(const struct lister *lister, const struct proposal *proposal)
{
    const GPtrArray *listed = lister->listing->listed;
    for (guint i = 0; i < listed->len && (!proposal->stands_alone || proposal->one_off); i++) {
        const struct proposal *other = listed->pdata[i];
        if (other->site == proposal->site && other->stands_alone == proposal->stands_alone &&
            (!other->stands_alone || other->cause == proposal->cause))
            return lister->report->findings->pdata[i];
    }
    return NULL;
}

static bool is_planned(const struct plan *plan, const struct proposal *proposal)
{
    for (guint i = 0; i < plan->priced->len; i++) {
        const struct proposal *other = g_array_index(plan->priced, struct priced, i).proposal;
        if (other->site == proposal->site && !other->one_off &&
            other->stands_alone == proposal->stands_alone)
            return true;
    }
    return false;
}

// One-offs come last, unless the user chose a time that they fill most of.
static void make_plan(const struct lister *lister, struct plan *plan, enum certainty certainty,
                      const struct plan *earlier)
{
    const GPtrArray *proposals = lister->listing->proposals;
    bool one_offs_first =
        lister->model->explicit_scope && !loops_fill_scope(lister->loops, lister->model);
    for (bool again = true; again;) {
        plan_clear(plan);
        plan_init(plan, lister->replay, lister->report, earlier);
        for (int turn = 0; turn < 2; turn++) {
            bool one_off = turn != one_offs_first;
            g_autoptr(GPtrArray) chosen = g_ptr_array_new();
            for (guint i = 0; i < proposals->len; i++) {
                const struct proposal *proposal = proposals->pdata[i];
                bool spoken_for = proposal->zone == ZONE_OUTSIDE &&
                                  (finding_at(lister, proposal) || is_planned(plan, proposal));
                if (proposal->certainty == certainty && proposal->one_off == one_off && !spoken_for)
                    g_ptr_array_add(chosen, (void *)proposal);
            }
            plan_extend(plan, chosen, threshold_of(lister, one_off));
        }
        again = false;
        for (guint i = 0; i < plan->priced->len; i++)
            again |= suppress(lister, g_array_index(plan->priced, struct priced, i).proposal);
    }
}

// Ties the findings of a plan to each other. `findings` runs beside plan->priced, with NULL for
// those that were not listed.
static void link_findings(const struct plan *plan, struct finding *const *findings)
{
    const struct priced *priced = (const void *)plan->priced->data;
    for (guint i = 0; i < plan->priced->len; i++)
        for (guint j = 0; findings[i] && j < plan->priced->len; j++) {
            if (i == j || !findings[j])
                continue;
            bool alike = priced[j].lead == priced[i].lead;
            if (alike && !findings[i]->first_alike)
                findings[i]->first_alike = MIN(findings[i]->id, findings[j]->id);
            if (priced[i].shared &&
                (alike || (priced[j].step >= 0 && priced[j].step == priced[i].step)))
                g_array_append_val(findings[i]->together_with, findings[j]->id);
            else if (priced[i].follows && priced[j].step >= 0 && priced[j].step < priced[i].step)
                g_array_append_val(findings[i]->after, findings[j]->id);
        }
}

static void list_steps(struct report *report, const struct plan *plan,
                       struct finding *const *findings)
{
    for (guint step = 0; step < plan->steps->len; step++) {
        struct plan_step *listed = report_add_step(report);
        listed->saving = g_array_index(plan->steps, struct saving, step);
        for (guint i = 0; i < plan->priced->len; i++)
            if (g_array_index(plan->priced, struct priced, i).step == (int)step && findings[i])
                g_array_append_val(listed->findings, findings[i]->id);
    }
}

static void add_further_gain(const struct lister *lister, struct finding *finding,
                             const struct priced *priced)
{
    struct report *report = lister->report;
    const struct proposal *further = priced->proposal,
                          *listed = lister->listing->listed->pdata[finding->id - 1];
    const char *sentences[] = {
        report_format(report, "Not waiting here at all could save %s more, if %s",
                      DURATION(priced->saving.likely), further->assumes),
        finding->data.statement ? NULL : report_keep(report, further->data_statement),
        further->topics && !proposal_has_remedy(listed, further)
            ? report_format(report, "For that, %s", further->fix)
            : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++)
        if (sentences[i]) {
            g_ptr_array_add(finding->evidence, (void *)sentences[i]);
            finding->further_count++;
        }
}

static void list_plan(struct lister *lister, const struct plan *plan, enum severity severity)
{
    struct report *report = lister->report;
    g_autofree struct finding **findings = g_new0(struct finding *, plan->priced->len);
    const struct proposal *lead = NULL;
    unsigned groups = 0, members = 0;
    for (guint i = 0; i < plan->priced->len; i++) {
        const struct priced *priced = &g_array_index(plan->priced, struct priced, i);
        struct finding *same_site = finding_at(lister, priced->proposal);
        if (same_site && priced->proposal->assumes) {
            add_further_gain(lister, same_site, priced);
            continue;
        }
        groups += priced->lead != lead;
        members = priced->lead == lead ? members + 1 : 1;
        lead = priced->lead;
        if (!lister->options->all &&
            ((severity == SEVERITY_NOTE && groups > MOST_NOTES) || members > MOST_ALIKE_LISTED)) {
            lister->notes_left_out++;
            continue;
        }
        findings[i] = list(lister, priced->proposal, severity);
        set_saving(lister, findings[i], priced->saving);
        findings[i]->alike_saving = priced->alike_saving;
        if (priced->step < 0)
            g_ptr_array_add(
                findings[i]->evidence,
                "This is another way to a gain above: after those fixes it adds little.");
        for (guint j = 0; severity == SEVERITY_NOTE && j < report->plan->len; j++) {
            const GArray *ids = g_array_index(report->plan, struct plan_step, j).findings;
            g_array_append_vals(findings[i]->after, ids->data, ids->len);
        }
    }
    link_findings(plan, findings);
    if (severity == SEVERITY_WARNING)
        list_steps(report, plan, findings);
    g_ptr_array_extend(lister->unlisted, plan->minor, NULL, NULL);
}

static void say_what_is_left(const struct lister *lister, const struct plan *notes)
{
    struct listing *listing = lister->listing;
    struct report *report = lister->report;
    const struct plan *plan = &listing->plan;
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t saving = plan->minor->len ? plan_further_saving(plan, plan->minor) : 0;
    guint left = lister->options->all ? 0 : plan->minor->len;
    if (left && (double)saving > NEGLIGIBLE_SHARE * (double)report->untraced_ns)
        g_string_printf(text, "%s other place%s could be changed, to save %s in all.", COUNT(left),
                        PLURAL(left), DURATION(saving));
    else if (left)
        g_string_printf(text, "Changing %s other place%s would save next to nothing.", COUNT(left),
                        PLURAL(left));
    if (lister->notes_left_out)
        g_string_append_printf(text, " %s lesser finding%s left out.",
                               COUNT(lister->notes_left_out),
                               lister->notes_left_out == 1 ? " is" : "s are");
    if (text->len)
        g_string_append(text, " --all lists everything.");
    if (plan->cut_short || notes->cut_short)
        g_string_append(
            text,
            " The run is long and does not repeat, so not every place was priced and there may be more to gain; narrow it with --range, --from or --to.");
    report->minor = text->len ? report_keep(report, g_strchug(text->str)) : NULL;
    report->search_cut_short = plan->cut_short;
    listing->fell_short =
        plan->unpriced && !plan->steps->len && saving >= threshold_of(lister, false);
}

static void list_information(const struct lister *lister, int64_t least_stake)
{
    const struct listing *listing = lister->listing;
    for (guint i = 0; i < listing->proposals->len; i++) {
        const struct proposal *proposal = listing->proposals->pdata[i];
        if (proposal->certainty != CERTAINTY_INFORMATION || proposal->at_stake_ns < least_stake ||
            g_ptr_array_find(listing->listed, proposal, NULL) ||
            (proposal->holds_after_fixes &&
             !proposal->holds_after_fixes(listing->program, proposal, listing->schedule)))
            continue;
        if (suppress(lister, proposal))
            i--;
        else
            list(lister, proposal, SEVERITY_NOTE);
    }
}

// What is only at stake comes before the notes with a figure if that is a trifle, and smaller.
static void list_larger_stakes(const struct lister *lister, const struct plan *notes)
{
    const struct report *report = lister->report;
    int64_t saving =
        notes->steps->len
            ? report_saving_in_focus(report, g_array_index(notes->steps, struct saving, 0))
            : 0;
    if ((double)saving < TRIFLE_SHARE * (double)report_focus(report)->elapsed_ns)
        list_information(lister, saving + 1);
}

static void list_priced(struct lister *lister)
{
    struct plan *plan = &lister->listing->plan, notes = {0};
    // The search keeps only one core busy, and its results will need ranges.
    replay_start_saving(lister->replay, NULL, SCENARIO_BEST);
    replay_start_saving(lister->replay, NULL, SCENARIO_WORST);
    make_plan(lister, plan, CERTAINTY_SURE, NULL);
    list_plan(lister, plan, SEVERITY_WARNING);
    if (lister->report->plan->len) {
        g_autoptr(GArray) edits = edits_widened(lister->listing->program, plan->edits);
        lister->listing->schedule = replay_schedule(lister->replay, edits);
    }
    make_plan(lister, &notes, CERTAINTY_CONDITIONAL, plan);
    list_larger_stakes(lister, &notes);
    list_plan(lister, &notes, SEVERITY_NOTE);
    say_what_is_left(lister, &notes);
    plan_clear(&notes);
}

// Lists those of a group that are not spoken for, if they weigh enough. Says whether it did.
static bool list_by_weight(struct lister *lister, const GPtrArray *group, enum severity severity)
{
    int64_t weight = 0;
    for (guint i = 0; i < group->len; i++)
        weight += ((const struct proposal *)group->pdata[i])->weight;
    const struct proposal *lead = group->pdata[0];
    double least = IDLE_SITE_WEIGHT * (double)lead->weight;
    if (weight < threshold_of(lister, lead->one_off)) {
        g_ptr_array_extend(lister->unlisted, (GPtrArray *)group, NULL, NULL);
        return false;
    }
    struct finding *first = NULL;
    for (guint i = 0; i < group->len; i++) {
        const struct proposal *proposal = group->pdata[i];
        if ((double)proposal->weight < least || i >= MOST_ALIKE_LISTED) {
            g_ptr_array_add(lister->unlisted, (void *)proposal);
        } else if (!finding_at(lister, proposal) && !suppress(lister, proposal)) {
            struct finding *finding = list(lister, proposal, severity);
            if (first)
                first->first_alike = finding->first_alike = first->id;
            first = first ? first : finding;
        }
    }
    return first;
}

static int compare_weights(const void *left, const void *right)
{
    const struct proposal *a = *(void *const *)left, *b = *(void *const *)right;
    return a->one_off != b->one_off ? COMPARE(a->one_off, b->one_off)
                                    : COMPARE(b->weight, a->weight);
}

// A long wait may be the last of the run, with nothing to gain.
static int compare_evidence(const void *left, const void *right)
{
    const struct proposal *a = *(void *const *)left, *b = *(void *const *)right;
    return a->one_off == b->one_off && a->evident != b->evident ? COMPARE(b->evident, a->evident)
                                                                : compare_weights(left, right);
}

// With no replay, only waits that visibly keep streams apart are warnings.
static void list_unpriced(struct lister *lister)
{
    GPtrArray *proposals = lister->listing->proposals;
    g_ptr_array_sort(proposals, compare_evidence);
    for (enum severity severity = SEVERITY_WARNING; severity <= SEVERITY_NOTE; severity++) {
        g_autoptr(GPtrArray) chosen = g_ptr_array_new();
        for (guint i = 0; i < proposals->len; i++) {
            const struct proposal *proposal = proposals->pdata[i];
            bool warns = proposal->certainty == CERTAINTY_SURE && proposal->evident;
            if (proposal_has_gain(proposal) && warns == (severity == SEVERITY_WARNING))
                g_ptr_array_add(chosen, (void *)proposal);
        }
        g_autoptr(GPtrArray) groups = alike_groups(lister->model, chosen);
        for (guint i = 0, listed = 0; i < groups->len; i++)
            if (severity == SEVERITY_WARNING || listed < MOST_NOTES || lister->options->all)
                listed += list_by_weight(lister, groups->pdata[i], severity);
    }
}

static void list_bugs(const struct lister *lister)
{
    const GPtrArray *proposals = lister->listing->proposals;
    for (guint i = 0; i < proposals->len; i++) {
        const struct proposal *proposal = proposals->pdata[i];
        if (proposal->certainty != CERTAINTY_BUG)
            continue;
        if (suppress(lister, proposal))
            i--;
        else
            list(lister, proposal, SEVERITY_WARNING);
    }
}

static void list_the_rest(const struct lister *lister)
{
    g_ptr_array_sort(lister->unlisted, compare_weights);
    for (guint i = 0; i < lister->unlisted->len; i++) {
        const struct proposal *proposal = lister->unlisted->pdata[i];
        if (finding_at(lister, proposal) || suppress(lister, proposal))
            continue;
        struct finding *finding = list(lister, proposal, SEVERITY_NOTE);
        struct saving saving;
        finding->minor = true;
        if (!lister->report->withheld && plan_price_one(&lister->listing->plan, proposal, &saving))
            set_saving(lister, finding, saving);
    }
}

void listing_make(struct listing *listing, struct replay *replay, GPtrArray *proposals,
                  struct report *report, const struct listing_options *options)
{
    const struct program *program = replay_program(replay);
    *listing = (struct listing){program, report, proposals, g_ptr_array_new()};
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new();
    struct lister lister = {listing, options, replay, program->model, program->excerpt->loops,
                            report,  unlisted};
    list_bugs(&lister);
    if (report->withheld)
        list_unpriced(&lister);
    else
        list_priced(&lister);
    // What may be the largest loss comes before what is only worth knowing.
    list_information(&lister, 1);
    list_information(&lister, 0);
    if (options->all)
        list_the_rest(&lister);
}

void listing_clear(struct listing *listing)
{
    plan_clear(&listing->plan);
    g_ptr_array_unref(listing->listed);
    g_ptr_array_unref(listing->proposals);
    g_free(listing->schedule);
}
