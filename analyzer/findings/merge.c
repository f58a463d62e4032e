#include "analyzer/findings/merge.h"

#include <inttypes.h>

#include "analyzer/base/units.h"
#include "analyzer/findings/compare.h"
#include "analyzer/findings/overview.h"

enum {
    MOST_CAVEATS = 8
};

// One finding, in all the processes that have it.
struct group {
    const struct finding *worst;
    const struct report *worst_process;
    unsigned processes;
    int64_t least_ns, most_ns;
    guint step; // of the slowest process's plan; G_MAXUINT if it is in none
    int id;     // in the merged report
};

struct merger {
    const GPtrArray *reports;
    const struct report *slowest, *fastest;
    struct report *merged;
    GPtrArray *groups;
    GHashTable *group_of; // by finding
};

#define KEEP(text) report_keep(merged, text)

static const char *process_name(struct report *merged, const struct report *process)
{
    return process->rank ? report_format(merged, "rank %s", process->rank)
                         : report_format(merged, "pid %" PRIu32, process->pid);
}

static int64_t gain(const struct finding *finding)
{
    return finding->priced ? finding->saving.likely : 0;
}

// Positive if `a` matters more.
static int compare_worth(const struct finding *a, const struct finding *b)
{
    const int64_t left[] = {b->severity, gain(a), a->blocked_ns};
    const int64_t right[] = {a->severity, gain(b), b->blocked_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(left); i++)
        if (left[i] != right[i])
            return left[i] > right[i] ? 1 : -1;
    return 0;
}

static char *site_key(const struct finding *finding)
{
    const char *call = finding->library_call ? finding->library_call : finding->api;
    return g_strdup_printf("%d\n%s\n%s\n%s", finding->cause, call ? call : "",
                           finding->site.file ? finding->site.file : "", finding->site.description);
}

static void join_group(struct group *group, const struct finding *finding,
                       const struct report *process)
{
    if (!group->worst || compare_worth(finding, group->worst) > 0) {
        group->worst = finding;
        group->worst_process = process;
    }
    group->least_ns = group->processes++ ? MIN(group->least_ns, gain(finding)) : gain(finding);
    group->most_ns = MAX(group->most_ns, gain(finding));
}

static void group_findings(struct merger *merger)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < merger->reports->len; i++) {
        const struct report *process = merger->reports->pdata[i];
        g_autoptr(GHashTable) joined = g_hash_table_new(NULL, NULL);
        for (guint j = 0; j < process->findings->len; j++) {
            struct finding *finding = process->findings->pdata[j];
            g_autofree char *site = site_key(finding);
            g_autoptr(GString) key = g_string_new(site);
            // Two findings of one process may read alike, and stay two.
            struct group *group;
            while ((group = g_hash_table_lookup(by_key, key->str)) &&
                   g_hash_table_contains(joined, group))
                g_string_append_c(key, '\n');
            if (!group) {
                group = g_new0(struct group, 1);
                group->step = G_MAXUINT;
                g_ptr_array_add(merger->groups, group);
                g_hash_table_insert(by_key, g_strdup(key->str), group);
            }
            join_group(group, finding, process);
            g_hash_table_add(joined, group);
            g_hash_table_insert(merger->group_of, finding, group);
        }
    }
}

static struct group *group_with_id(const struct merger *merger, const struct report *process,
                                   int id)
{
    return g_hash_table_lookup(merger->group_of, process->findings->pdata[id - 1]);
}

static struct group *group_at(const struct merger *merger, const struct report *process,
                              const GArray *ids, guint i)
{
    return group_with_id(merger, process, g_array_index(ids, int, i));
}

static int in_report_order(const void *a, const void *b)
{
    const struct group *left = *(struct group *const *)a, *right = *(struct group *const *)b;
    if (finding_is_bug(left->worst) != finding_is_bug(right->worst))
        return finding_is_bug(left->worst) ? -1 : 1;
    if (left->step != right->step)
        return left->step < right->step ? -1 : 1;
    return compare_worth(right->worst, left->worst);
}

static void rank_groups(struct merger *merger)
{
    const GArray *plan = merger->slowest->plan;
    for (guint step = 0; step < plan->len; step++) {
        const GArray *ids = g_array_index(plan, struct plan_step, step).findings;
        for (guint i = 0; i < ids->len; i++)
            group_at(merger, merger->slowest, ids, i)->step = step;
    }
    g_ptr_array_sort(merger->groups, in_report_order);
    for (guint i = 0; i < merger->groups->len; i++)
        ((struct group *)merger->groups->pdata[i])->id = (int)i + 1;
}

static void keep_place(struct report *merged, void *element)
{
    struct place *place = element;
    place->description = KEEP(place->description);
    place->file = KEEP(place->file);
    place->function = KEEP(place->function);
    place->module = KEEP(place->module);
    place->source = KEEP(place->source);
}

static void keep_related(struct report *merged, void *element)
{
    struct related *related = element;
    related->role = KEEP(related->role);
    keep_place(merged, &related->place);
}

static void keep_part(struct report *merged, void *element)
{
    struct time_part *part = element;
    part->key = KEEP(part->key);
    part->name = KEEP(part->name);
}

static void keep_kernel(struct report *merged, void *element)
{
    struct kernel_time *kernel = element;
    kernel->name = KEEP(kernel->name);
    kernel->mangled = KEEP(kernel->mangled);
    keep_place(merged, &kernel->site);
}

static void keep_copy(struct report *merged, void *element)
{
    keep_place(merged, &((struct copy_time *)element)->site);
}

static void keep_host_code(struct report *merged, void *element)
{
    struct host_code *code = element;
    code->name = KEEP(code->name);
    keep_place(merged, &code->site);
}

static void keep_loop(struct report *merged, void *element)
{
    struct loop_time *loop = element;
    loop->name = KEEP(loop->name);
    keep_place(merged, &loop->site);
    keep_host_code(merged, &loop->host_code);
}

static void keep_gap(struct report *merged, void *element)
{
    struct host_gap *gap = element;
    keep_place(merged, &gap->after);
    keep_place(merged, &gap->before);
}

static void keep_row(struct report *merged, void *element)
{
    struct picture_row *row = element;
    row->label = KEEP(row->label);
}

// Copies an array whose elements hold texts, and keeps those.
static void copy_array(struct report *merged, GArray *to, const GArray *from,
                       void (*keep)(struct report *merged, void *element))
{
    g_array_append_vals(to, from->data, from->len);
    for (guint i = 0; i < to->len; i++)
        keep(merged, to->data + i * g_array_get_element_size(to));
}

static void copy_breakdown(struct report *merged, struct breakdown *to,
                           const struct breakdown *from)
{
    struct breakdown empty = *to;
    *to = *from;
    to->costliest_call.name = KEEP(from->costliest_call.name);
    keep_place(merged, &to->costliest_call.site);
    copy_array(merged, to->parts = empty.parts, from->parts, keep_part);
    copy_array(merged, to->delays = empty.delays, from->delays, keep_part);
    copy_array(merged, to->top_kernels = empty.top_kernels, from->top_kernels, keep_kernel);
    copy_array(merged, to->top_copies = empty.top_copies, from->top_copies, keep_copy);
    copy_array(merged, to->host_functions = empty.host_functions, from->host_functions,
               keep_host_code);
    copy_array(merged, to->host_gaps = empty.host_gaps, from->host_gaps, keep_gap);
}

static void copy_sentences(struct report *merged, GPtrArray *to, const GPtrArray *from)
{
    for (guint i = 0; i < from->len; i++)
        g_ptr_array_add(to, (char *)KEEP(from->pdata[i]));
}

static void copy_ids(const struct merger *merger, GArray *to, const struct report *process,
                     const GArray *ids)
{
    for (guint i = 0; i < ids->len; i++)
        g_array_append_val(to, group_at(merger, process, ids, i)->id);
}

static void add_finding(const struct merger *merger, const struct group *group)
{
    struct report *merged = merger->merged;
    const struct finding *worst = group->worst;
    struct finding *finding = report_add_finding(merged), empty = *finding;
    *finding = *worst;
    finding->id = empty.id;
    const char **texts[] = {
        &finding->title,      &finding->api,     &finding->library_call, &finding->range,
        &finding->fix,        &finding->assumes, &finding->cure,         &finding->data.statement,
        &finding->data.buffer};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = KEEP(*texts[i]);
    keep_place(merged, &finding->site);
    copy_array(merged, finding->related = empty.related, worst->related, keep_related);
    copy_array(merged, finding->stack = empty.stack, worst->stack, keep_place);
    copy_sentences(merged, finding->evidence = empty.evidence, worst->evidence);
    copy_ids(merger, finding->together_with = empty.together_with, group->worst_process,
             worst->together_with);
    copy_ids(merger, finding->after = empty.after, group->worst_process, worst->after);

    finding->processes = group->processes;
    finding->least_saving_ns = group->least_ns;
    finding->most_saving_ns = group->most_ns;
    finding->most_affected = process_name(merged, group->worst_process);
}

// Findings are alike if each one's own process had it with the same first.
static void link_alike(const struct merger *merger)
{
    GPtrArray *findings = merger->merged->findings;
    g_autofree int *firsts =
        g_new0(int, 2 * (findings->len + 1)); // by that first's id, and by severity
    for (guint i = 0; i < findings->len; i++) {
        const struct group *group = merger->groups->pdata[i];
        struct finding *finding = findings->pdata[i];
        if (!group->worst->first_alike)
            continue;
        int *first =
            &firsts[2 * group_with_id(merger, group->worst_process, group->worst->first_alike)->id +
                    finding->severity];
        finding->first_alike = *first;
        if (*first)
            ((struct finding *)findings->pdata[*first - 1])->first_alike = *first;
        else
            *first = finding->id;
    }
}

// What the job gains from its first `count` findings: it ends when its last process does.
static struct saving job_saving(const struct merger *merger, int count)
{
    struct saving job = {G_MAXINT64, G_MAXINT64, G_MAXINT64, G_MAXINT64};
    for (guint i = 0; i < merger->reports->len; i++) {
        const struct report *process = merger->reports->pdata[i];
        g_autoptr(GHashTable) fixed = g_hash_table_new(NULL, NULL);
        for (guint j = 0; j < process->findings->len; j++) {
            const struct group *group =
                g_hash_table_lookup(merger->group_of, process->findings->pdata[j]);
            if (group->id <= count)
                g_hash_table_add(fixed, process->findings->pdata[j]);
        }
        struct saving own;
        predict_saving(process, fixed, &own);
        int64_t lead = merger->slowest->untraced_ns - process->untraced_ns;
        job = (struct saving){MIN(job.likely, lead + own.likely), MIN(job.low, lead + own.low),
                              MIN(job.high, lead + own.high),
                              MIN(job.in_loops, MAX(report_focus_untraced(merger->slowest) -
                                                        report_focus_untraced(process) +
                                                        report_saving_in_focus(process, own),
                                                    0)),
                              MAX(job.out_of_reach, own.out_of_reach)};
    }
    return job;
}

static bool share_step(const struct group *one, const struct group *other)
{
    return one->step == other->step && one->worst->severity == other->worst->severity;
}

// The slowest process's steps, then one for the warnings that only other processes have.
static void add_plan(const struct merger *merger)
{
    const GPtrArray *groups = merger->groups;
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(int));
    int64_t so_far = 0;
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = groups->pdata[i];
        if (group->worst->severity != SEVERITY_WARNING)
            break;
        if (finding_is_bug(group->worst))
            continue;
        g_array_append_val(pending, group->id);
        if (i + 1 < groups->len && share_step(group, groups->pdata[i + 1]))
            continue;
        struct saving saving = job_saving(merger, group->id);
        if (saving.likely <= so_far)
            continue;
        struct plan_step *step = report_add_step(merger->merged);
        g_array_append_vals(step->findings, pending->data, pending->len);
        g_array_set_size(pending, 0);
        step->saving = saving;
        so_far = saving.likely;
    }
}

static void copy_slowest(const struct merger *merger)
{
    struct report *merged = merger->merged;
    const struct report *slowest = merger->slowest;
    merged->program = KEEP(slowest->program);
    merged->script = KEEP(slowest->script);
    merged->command = KEEP(slowest->command);
    merged->host = KEEP(slowest->host);
    merged->device = KEEP(slowest->device);
    merged->job = KEEP(slowest->job);
    merged->rank = KEEP(slowest->rank);
    merged->scope = KEEP(slowest->scope);
    merged->minor = KEEP(slowest->minor);
    merged->withheld = KEEP(slowest->withheld);
    merged->status = KEEP(slowest->status);
    merged->pid = slowest->pid;
    merged->elapsed_ns = slowest->elapsed_ns;
    merged->untraced_ns = slowest->untraced_ns;
    merged->loop_count = slowest->loop_count;
    merged->iterations = slowest->iterations;
    merged->loops_untraced_ns = slowest->loops_untraced_ns;
    merged->start_up_ns = slowest->start_up_ns;
    merged->before_start_up_ns = slowest->before_start_up_ns;
    merged->profile_command = KEEP(slowest->profile_command);
    merged->picture_scope = KEEP(slowest->picture_scope);
    merged->picture_rows_left_out = slowest->picture_rows_left_out;
    merged->largest_loss =
        slowest->largest_loss ? group_with_id(merger, slowest, slowest->largest_loss)->id : 0;
    merged->host_only = slowest->host_only;
    merged->is_imported = slowest->is_imported;
    merged->replay_error = slowest->replay_error;
    merged->picture_has_fixes = slowest->picture_has_fixes && merged->plan->len;
    copy_breakdown(merged, &merged->whole, &slowest->whole);
    copy_breakdown(merged, &merged->steady, &slowest->steady);
    copy_array(merged, merged->loops, slowest->loops, keep_loop);
    copy_array(merged, merged->start_up, slowest->start_up, keep_part);
    copy_array(merged, merged->rest, slowest->rest, keep_part);
    copy_array(merged, merged->picture, slowest->picture, keep_row);
}

#define ADD_TO(list, ...) g_ptr_array_add(merged->list, (char *)report_format(merged, __VA_ARGS__))

static void add_verdict(const struct merger *merger)
{
    struct report *merged = merger->merged;
    const struct report *slowest = merger->slowest, *fastest = merger->fastest;
    const char *name = process_name(merged, slowest);
    if (!slowest->findings->len || !finding_is_bug(slowest->findings->pdata[0]))
        overview_bug(merged);
    copy_sentences(merged, merged->verdict, slowest->verdict);
    if (merged->processes > 1)
        ADD_TO(
            verdict,
            "The %s processes took from %s (%s) to %s (%s). The totals are those of the slowest; each finding's figures are of the process that it costs most.",
            COUNT(merged->processes), DURATION(fastest->untraced_ns), process_name(merged, fastest),
            DURATION(slowest->untraced_ns), name);
    if (report_whole_saving(merged).likely < report_whole_saving(slowest).likely / 10 * 9)
        ADD_TO(verdict, "The fixes would save %s %s, but another process would then end last.",
               name, DURATION(report_whole_saving(slowest).likely));
}

// Each different caveat once, with whom it concerns.
static void add_caveats(const struct merger *merger)
{
    struct report *merged = merger->merged;
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    g_autoptr(GPtrArray) owners = g_ptr_array_new();
    bool one_job = true;
    for (guint i = 0; i < merger->reports->len; i++) {
        const struct report *process = merger->reports->pdata[i];
        one_job &= process->rank && !g_strcmp0(process->job, merged->job);
        for (guint j = 0; j < process->caveats->len; j++) {
            void *text = process->caveats->pdata[j];
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, text));
            if (g_hash_table_insert(counts, text, GUINT_TO_POINTER(count + 1))) {
                g_ptr_array_add(texts, text);
                g_ptr_array_add(owners, (void *)process);
            }
        }
    }
    for (guint i = 0; i < MIN(texts->len, MOST_CAVEATS); i++) {
        const char *text = texts->pdata[i], *name = process_name(merged, owners->pdata[i]);
        guint others = GPOINTER_TO_UINT(g_hash_table_lookup(counts, text)) - 1;
        if (others + 1 == merged->processes)
            ADD_TO(caveats, "%s", text);
        else if (others)
            ADD_TO(caveats, "In %s and %s more: %s", name, COUNT(others), text);
        else
            ADD_TO(caveats, "In %s: %s", name, text);
    }
    if (texts->len > MOST_CAVEATS)
        ADD_TO(caveats, "The reports on single traces have %s more caveats.",
               COUNT(texts->len - MOST_CAVEATS));
    if (!one_job && merged->processes > 1)
        ADD_TO(
            caveats,
            "These are not the ranks of one job. The plan takes them to run side by side; if they ran in turn, report on each trace alone.");
}

struct report *merge_reports(const GPtrArray *reports)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) group_of = g_hash_table_new(NULL, NULL);
    struct report *merged = report_new();
    struct merger merger = {reports, reports->pdata[0], reports->pdata[0], merged,
                            groups,  group_of};
    merged->processes = reports->len;
    merged->fit_to_judge = true;
    for (guint i = 0; i < reports->len; i++) {
        const struct report *process = reports->pdata[i];
        if (process->untraced_ns > merger.slowest->untraced_ns)
            merger.slowest = process;
        if (process->untraced_ns < merger.fastest->untraced_ns)
            merger.fastest = process;
        copy_sentences(merged, merged->traces, process->traces);
        merged->fit_to_judge &= process->fit_to_judge;
        merged->search_cut_short |= process->search_cut_short;
        merged->suppressed = MAX(merged->suppressed, process->suppressed);
    }
    group_findings(&merger);
    rank_groups(&merger);
    for (guint i = 0; i < groups->len; i++)
        add_finding(&merger, groups->pdata[i]);
    link_alike(&merger);
    add_plan(&merger);
    copy_slowest(&merger);
    add_verdict(&merger);
    add_caveats(&merger);
    return merged;
}
