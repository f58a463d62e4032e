#include "analyzer/rules/proposal.h"

enum {
    MOST_STEPS_TO_WORK = 8,
    LEAST_PATTERN = 3,
    MOST_OTHER_SITES = 3
};

// The stream whose work the call waited for or added to.
static uint32_t stream_concerned(const struct model *model, const struct call *call)
{
    if (call->stream != NONE && (call->awaited == NONE || call->wait == WAIT_STREAM))
        return call->stream;
    return call->awaited == NONE ? NONE : model->calls[call->awaited].stream;
}

static bool switches_stream(const struct program *program, const struct call *call,
                            const struct step *step)
{
    uint32_t stream = stream_concerned(program->model, call), next = step->next;
    for (int i = 0; i < MOST_STEPS_TO_WORK && next != NONE && stream != NONE; i++) {
        const struct call *later = &program->calls[next];
        if ((later->marks & MARK_WORK) && (ROLE_BIT(call_role(later)) & WORK_ROLES) &&
            later->source != call->source &&
            model_site(program->model, later) != model_site(program->model, call))
            return later->stream != stream;
        if (later->source == call->source && stream_concerned(program->model, later) != NONE)
            return stream_concerned(program->model, later) != stream;
        next = program->steps[next].next;
    }
    return false;
}

static int64_t heaviness(const struct model *model, const struct call *call)
{
    // Of a library's wait and its copy, the wait tells more.
    return model_waited(model, call) * (is_explicit_wait(call) ? 2 : 1) +
           (call->end - call->start) / 8;
}

static void tally_add(const struct inquiry *inquiry, struct tally *tally, uint32_t index)
{
    const struct model *model = inquiry->model;
    const struct call *call = &model->calls[index];
    const struct step *step = program_step(inquiry->program, index);
    if (!tally->calls)
        tally->calls = g_array_new(false, false, sizeof(uint32_t));
    if (!tally->calls->len ||
        heaviness(model, call) > heaviness(model, &model->calls[tally->heaviest]))
        tally->heaviest = index;
    g_array_append_val(tally->calls, index);
    tally->in_calls += call->end - call->start;
    tally->on_gpu += call->marks & MARK_WORK ? call->gpu_end - call->gpu_start : 0;
    tally->needs[step->need]++;
    if (call_role(call) == ROLE_COPY || call_role(call) == ROLE_ALLOCATE)
        tally->bytes += model_bytes(model, call);
    if (call->wait != WAIT_NONE) {
        tally->blocked += model_waited(model, call);
        tally->stream_switches += switches_stream(inquiry->program, call, step);
    }
}

static bool is_counted(const struct inquiry *inquiry, uint32_t index, uint32_t roles,
                       call_test *test)
{
    const struct call *call = &inquiry->model->calls[index];
    return (call->marks & MARK_IN_SCOPE) && (ROLE_BIT(call_role(call)) & roles) &&
           test(inquiry->model, call, program_step(inquiry->program, index));
}

bool tally_site(const struct inquiry *inquiry, uint32_t site, uint32_t roles, call_test *test,
                struct tally *tally)
{
    const struct model *model = inquiry->model;
    const uint32_t *calls = model->site_calls + model->sites[site].first_call;
    uint32_t before = tally_count(tally);
    for (uint32_t i = 0; (inquiry->site_roles[site] & roles) && i < model->sites[site].call_count;
         i++) {
        if (i + FETCH_DISTANCE < model->sites[site].call_count)
            program_prefetch(inquiry->program,
                             calls[i + FETCH_DISTANCE] - inquiry->program->first_call);
        if (is_counted(inquiry, calls[i], roles, test))
            tally_add(inquiry, tally, calls[i]);
    }
    return tally_count(tally) > before;
}

void tally_clear(struct tally *tally)
{
    g_clear_pointer(&tally->calls, g_array_unref);
    *tally = (struct tally){0};
}

enum need tally_need(const struct tally *tally)
{
    enum need most = NEED_NONE + 1;
    for (enum need need = most; need < NEED_LIMIT; need++)
        if (tally->needs[need] > tally->needs[most])
            most = need;
    return 2 * tally->needs[NEED_NONE] >= tally_count(tally) ? NEED_NONE : most;
}

struct proposal *propose(struct inquiry *inquiry, enum cause cause, uint32_t site,
                         struct tally *tally)
{
    struct proposal *proposal = g_new(struct proposal, 1);
    uint32_t count = tally_count(tally);
    *proposal = (struct proposal){.cause = cause,
                                  .site = site,
                                  .edits = g_array_new(false, false, sizeof(struct site_edit)),
                                  .tally = *tally,
                                  .weight = tally->blocked,
                                  .evident = tally->stream_switches >= LEAST_PATTERN &&
                                             4 * tally->stream_switches >= count,
                                  .related = g_array_new(false, false, sizeof(struct related_site)),
                                  .fix = g_strdup(cause_types[cause].fix),
                                  .evidence = g_ptr_array_new_with_free_func(g_free),
                                  .needs_rebuild = true};
    *tally = (struct tally){0};
    g_ptr_array_add(inquiry->proposals, proposal);
    return proposal;
}

void proposal_free(struct proposal *proposal)
{
    tally_clear(&proposal->tally);
    g_array_unref(proposal->edits);
    g_array_unref(proposal->related);
    g_ptr_array_unref(proposal->evidence);
    g_free(proposal->title);
    g_free(proposal->fix);
    g_free(proposal->assumes);
    g_free(proposal);
}

void proposal_edit(struct proposal *proposal, uint32_t site, unsigned edits)
{
    g_array_append_val(proposal->edits, ((struct site_edit){site, edits}));
}

void proposal_relate(struct proposal *proposal, const char *role, uint32_t site)
{
    for (guint i = 0; i < proposal->related->len; i++)
        if (g_array_index(proposal->related, struct related_site, i).site == site)
            return;
    if (site != proposal->site && proposal->related->len < MOST_OTHER_SITES)
        g_array_append_val(proposal->related, ((struct related_site){role, site}));
}

void proposal_say(struct proposal *proposal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(proposal->evidence, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void set_text(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *made = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_free(*text);
    *text = made;
}

void proposal_take_advice(const struct inquiry *inquiry, struct proposal *proposal,
                          enum advice_topic topic)
{
    const struct model *model = inquiry->model;
    const struct origin *origin = model_origin(model, &model->calls[proposal->tally.heaviest]);
    if (origin->advice[topic]) {
        set_text(&proposal->fix, "%s", origin->advice[topic]);
    } else if (origin->library && !(origin->traits & LIBRARY_IS_WAIT)) {
        proposal->certainty = CERTAINTY_CONDITIONAL;
        set_text(
            &proposal->fix,
            "this happens inside %s. Call it less often, or from a thread of its own, or look for a form of the call that avoids it.",
            origin->library);
        set_text(&proposal->assumes, "%s offers a way to avoid it.", origin->library);
    }
}

struct weighed_site {
    uint32_t site;
    int64_t weight;
};

static int compare_weights(const void *left, const void *right)
{
    const struct weighed_site *a = left, *b = right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

struct site_tally {
    struct tally tally;
    int64_t weight;
};

// One pass in the calls' own order is several times faster than going site by site.
static struct site_tally *tally_sites(const struct inquiry *inquiry,
                                      const struct spread_fault *fault)
{
    const struct model *model = inquiry->model;
    struct site_tally *sites = g_new0(struct site_tally, model->site_count);
    uint32_t roles = 0;
    for (uint32_t site = 0; site < model->site_count; site++)
        roles |= inquiry->site_roles[site] & fault->roles;
    for (uint32_t i = 0; roles && i < model->call_count; i++) {
        const struct call *call = &model->calls[i];
        if (!is_counted(inquiry, i, roles, fault->test))
            continue;
        struct site_tally *site = &sites[model_site(model, call)];
        tally_add(inquiry, &site->tally, i);
        site->weight += fault->weigh(model, call);
    }
    return sites;
}

struct proposal *propose_spread(struct inquiry *inquiry, const struct spread_fault *fault)
{
    const struct model *model = inquiry->model;
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct weighed_site));
    struct tally all = {0};
    int64_t total = 0, most = -1;
    g_autofree struct site_tally *tallies = tally_sites(inquiry, fault);
    for (uint32_t site = 0; site < model->site_count; site++) {
        struct tally tally = tallies[site].tally;
        if (tally.calls && (!fault->accept || fault->accept(inquiry, site, &tally))) {
            struct weighed_site weighed = {site, tallies[site].weight};
            g_array_append_val(sites, weighed);
            total += weighed.weight;
            if (!all.calls)
                all.calls = g_array_new(false, false, sizeof(uint32_t));
            g_array_append_vals(all.calls, tally.calls->data, tally.calls->len);
            all.blocked += tally.blocked;
            all.in_calls += tally.in_calls;
            all.on_gpu += tally.on_gpu;
            all.heaviest = weighed.weight > most ? tally.heaviest : all.heaviest;
            most = MAX(most, weighed.weight);
        }
        tally_clear(&tally);
    }
    if (!all.calls)
        return NULL;
    g_array_sort(sites, compare_weights);
    const struct weighed_site *sorted = (const void *)sites->data;
    struct proposal *proposal = propose(inquiry, fault->cause, sorted[0].site, &all);
    proposal->weight = total;
    proposal->stands_alone = true;
    for (guint i = 0; i < sites->len; i++) {
        if (sorted[i].weight > sorted[0].weight / 10)
            proposal_relate(proposal, "also at", sorted[i].site);
        if (fault->site_edits)
            proposal_edit(proposal, sorted[i].site, fault->site_edits);
    }
    return proposal;
}
