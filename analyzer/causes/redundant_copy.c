#include "analyzer/causes/support/evidence.h"
#include "analyzer/memory/buffer_names.h"
#include "analyzer/thresholds.h"

enum {
    // About a third of what an H100 or H200 reaches, since smaller copies do not.
    DEVICE_COPY_BYTES_PER_NS = 600,
    DEVICE_COPY_SETUP = 2000,
};

static const struct repeat *repeat_of(const struct program *program, const struct call *call)
{
    return &program->memory->data.repeats[call->source];
}

static const struct host_use *use_of(const struct program *program, const struct call *call)
{
    return &program->memory->data.host_uses[call->source];
}

// A library's own copies are not the user's to leave out.
static bool is_users_copy(const struct step_view *at)
{
    const struct origin *origin = model_origin(at->model, at->call);
    return call_is_host_copy(at->call) &&
           (!origin->library ||
            (origin->traits & (LIBRARY_TRANSFERS | LIBRARY_RETURNS_VALUE)) == LIBRARY_TRANSFERS);
}

// By step, whether it is the first from its stack, which the program still needs.
static void *find_first_steps(const struct program *program)
{
    bool *is_first = g_new(bool, program->step_count + 1);
    g_autofree bool *seen = g_new0(bool, program->model->source_count);
    for (uint32_t i = 0; i < program->step_count; i++) {
        is_first[i] = !seen[program->calls[i].source];
        seen[program->calls[i].source] = true;
    }
    return is_first;
}

static bool is_repeated(const struct step_view *at)
{
    const struct repeat *repeat = repeat_of(at->program, at->call);
    return is_users_copy(at) && repeat->kind &&
           (!repeat->needs_device_copy || model_bytes(at->model, at->call) > LARGEST_INLINE_COPY);
}

// The host may rely on the copy to wait for something else.
static void leave_out(const struct step_view *at, struct action *action)
{
    if (at->step->need && step_ordering(at).basis == BASIS_OBSERVED && action->wait != WAIT_NONE)
        *action = (struct action){action->scenario, .wait = WAIT_STREAM, .stream = action->stream};
    else
        action_remove(action);
}

static void skip_upload(const struct step_view *at, struct action *action)
{
    const struct repeat *repeat = repeat_of(at->program, at->call);
    if (!is_repeated(at) ||
        (repeat->kind == REPEAT_SAME_UPLOAD && ((const bool *)at->pattern)[at->index]))
        return;
    if (!repeat->needs_device_copy) {
        leave_out(at, action);
        return;
    }
    *action =
        (struct action){action->scenario,
                        .cost = at->program->copy_cost,
                        .work = MIN(DEVICE_COPY_SETUP + (float)model_bytes(at->model, at->call) /
                                                            DEVICE_COPY_BYTES_PER_NS,
                                    action->work),
                        .lane = LANE_NONE,
                        .stream = action->stream,
                        .queue = NONE,
                        .beside = NONE,
                        .is_work = true};
}

const struct rewrite upload_once = {"upload-once", REWRITE_REPLACES, skip_upload, find_first_steps};

static bool is_untouched_download(const struct step_view *at)
{
    const struct host_use *use = use_of(at->program, at->call);
    return is_users_copy(at) && at->call->direction == TRACE_DEVICE_TO_HOST && use->kind &&
           !use->is_ever_touched;
}

static void skip_download(const struct step_view *at, struct action *action)
{
    if (is_untouched_download(at))
        leave_out(at, action);
}

const struct rewrite download_when_read = {"download-when-read", REWRITE_REPLACES, skip_download};

static struct proposal *propose_skipping(struct scan *scan, uint32_t site,
                                         bool (*test)(const struct step_view *at))
{
    struct tally tally = {0};
    if (!scan->model->observation_count ||
        !tally_site(scan, site, (struct selection){ROLE_BIT(ROLE_COPY), test}, &tally))
        return NULL;
    struct proposal *proposal = propose(scan, CAUSE_REDUNDANT_COPY, site, &tally);
    uint32_t count = tally_count(&proposal->tally);
    proposal->stands_alone = proposal->has_likes = true;
    proposal->removed_calls = g_array_copy(proposal->tally.calls);
    proposal->reach = REACH_REPLACES;
    proposal->weight =
        MAX(proposal->tally.on_gpu, proposal->tally.in_calls - proposal->tally.blocked);
    proposal->evident = true;
    proposal_say(proposal, "%s %s of %s took %s of the GPU's time.", COUNT(count),
                 count == 1 ? "copy" : "copies", BYTES(proposal->tally.bytes / MAX(count, 1)),
                 DURATION(proposal->tally.on_gpu));
    return proposal;
}

// A sample alone misses a change to a few values, so it makes no warning.
static void state_matches(struct proposal *proposal, const struct repeat *repeat,
                          const char *buffer, const char *matched)
{
    g_autofree char *how =
        !repeat->whole ? g_strdup("in a sample of their bytes")
        : repeat->whole == repeat->alike
            ? g_strdup("in every byte")
            : g_strdup_printf("%s in every byte and the rest in a sample", COUNT(repeat->whole));
    proposal_state(proposal, repeat->whole ? BASIS_OBSERVED : BASIS_PRESUMED, buffer,
                   "%s of the %s uploads that were compared matched %s, %s.", COUNT(repeat->alike),
                   COUNT(repeat->alike + repeat->unlike), matched, how);
    if (repeat->unlike || !repeat->whole)
        proposal->certainty = CERTAINTY_CONDITIONAL;
}

static void assume_unchanged(struct proposal *proposal, const struct repeat *repeat,
                             const char *more)
{
    set_text(&proposal->assumes, "the host %s the data%s%s%s.",
             repeat->unlike ? "seldom changes" : "does not change",
             repeat->unlike  ? ""
             : repeat->whole ? " in the iterations that were not compared"
                             : " outside the sample",
             more,
             repeat->needs_device_copy
                 ? ""
                 : "; no kernel writes it through a pointer that it was not given");
}

static void word_same_upload(const struct scan *scan, struct proposal *proposal,
                             const struct repeat *repeat, const char *buffer)
{
    const struct model *whole = scan->program->excerpt->whole;
    g_autofree char *matched =
        g_strconcat("the one before to ", buffer ? buffer : "that place", NULL);
    set_text(&proposal->title, "%s uploads the same bytes again and again",
             evidence_subject(scan, proposal));
    proposal_relate(proposal, "uploaded before at",
                    model_site(whole, &whole->calls[repeat->earlier]));
    state_matches(proposal, repeat, buffer, matched);
    proposal_say(proposal, "%s",
                 repeat->needs_device_copy
                     ? "Their destination may be written or released between them."
                     : "No work between them is given their destination to write.");
    proposal_advise(
        proposal,
        repeat->needs_device_copy
            ? "upload it once, into a second device buffer, and copy from that on the device; upload it again only when the host changes it. If nothing else writes the first, one buffer is enough."
            : "upload it once, before the loop, and again only when the host changes it.");
    assume_unchanged(proposal, repeat, "");
}

static void word_round_trip(const struct scan *scan, struct proposal *proposal,
                            const struct repeat *repeat, const char *buffer)
{
    const struct model *whole = scan->program->excerpt->whole;
    const struct call *download = &whole->calls[repeat->earlier];
    const struct host_use *use = use_of(scan->program, download);
    g_autofree char *place = evidence_place(model_origin(whole, download)->site),
                    *matched = g_strconcat("the download at ", place, NULL);
    bool is_read = !use->kind || use->is_ever_touched;
    set_text(&proposal->title, "%s uploads what was just downloaded",
             evidence_subject(scan, proposal));
    proposal_relate(proposal, "downloaded at", model_site(whole, download));
    state_matches(proposal, repeat, buffer, matched);
    if (!is_read)
        proposal_edit(proposal, model_site(whole, download), &download_when_read);
    proposal_advise(
        proposal,
        repeat->needs_device_copy
            ? "keep the data on the device: upload only what the host has made or changed, such as the first values, and otherwise use a copy on the device, taken where the download is now. Download only when the host reads the data."
            : "keep the data on the device: upload only what the host has made or changed, such as the first values, and download only when the host reads the data.");
    assume_unchanged(proposal, repeat, is_read ? "" : ", and seldom reads it");
}

static void propose_uploading_once(struct scan *scan, uint32_t site)
{
    struct proposal *proposal = propose_skipping(scan, site, is_repeated);
    if (!proposal)
        return;
    const struct repeat *repeat = repeat_of(scan->program, proposal_call(scan, proposal));
    g_autofree char *buffer =
        buffer_name(scan->program->excerpt->whole,
                    accesses_find(&scan->program->memory->data.accesses, repeat->later, false));
    proposal_edit(proposal, site, &upload_once);
    (repeat->kind == REPEAT_ROUND_TRIP ? word_round_trip : word_same_upload)(scan, proposal, repeat,
                                                                             buffer);
}

static bool is_unread(const struct step_view *at)
{
    return is_untouched_download(at) && use_of(at->program, at->call)->is_always_overwritten;
}

static void propose_downloading_less(struct scan *scan, uint32_t site)
{
    struct proposal *proposal =
        scan->zone & ZONE_LOOPS ? propose_skipping(scan, site, is_unread) : NULL;
    if (!proposal)
        return;
    const struct host_use *use = use_of(scan->program, proposal_call(scan, proposal));
    g_autofree char *buffer = buffer_name(scan->program->excerpt->whole, use->buffer);
    proposal_edit(proposal, site, &download_when_read);
    proposal->certainty = CERTAINTY_CONDITIONAL;
    set_text(&proposal->title, "%s downloads what nothing was seen to read",
             evidence_subject(scan, proposal));
    proposal_state(
        proposal, use->kind == HOST_USE_NEVER ? BASIS_OBSERVED : BASIS_PRESUMED, buffer,
        "In the iterations that were watched, the next download replaced %s before this thread had read %s of it.",
        buffer ? buffer : "the result", use->is_whole ? "any" : "either end");
    proposal_fix(proposal, "download it only in the iterations in which the host reads it.");
    set_text(
        &proposal->assumes,
        "the host seldom reads it. Reads %sby other threads or by calls such as write do not show.",
        use->is_whole ? "" : "of its middle, ");
}

static void find_redundant_copy(struct scan *scan, uint32_t site)
{
    propose_uploading_once(scan, site);
    propose_downloading_less(scan, site);
}

const struct cause_type redundant_copy_cause = {
    .name = "redundant-copy",
    .summary =
        "An upload sent bytes that the GPU had had already, or nothing was seen to read a download.",
    .example = "for (int step = 0; step < steps; step++)\n"
               "    cudaMemcpy(weights, host_weights, bytes, cudaMemcpyHostToDevice);",
    .fix =
        "keep the data on the device: upload it only when the host has changed it, and download it only when the host reads it.",
    .find_at_site = find_redundant_copy,
};
