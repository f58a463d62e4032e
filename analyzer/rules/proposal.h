// What a rule suspects: a cause at a site, the edits that would mend it, and the words for it.
// Whether it is worth anything is for the replay to say.
#pragma once

#include "analyzer/replay/replay.h"
#include "analyzer/rules/causes.h"

enum certainty {
    CERTAINTY_SURE,        // nothing in the trace says that the program needs it as it is
    CERTAINTY_CONDITIONAL, // the gain would need the program's logic changed
    CERTAINTY_INFORMATION, // worth knowing, with no time to gain
};

// Some of a site's calls in the analysed time.
struct tally {
    GArray *calls; // indices
    int64_t blocked, in_calls, on_gpu;
    uint64_t bytes;
    uint32_t heaviest;        // the call that blocked longest, or else took longest
    uint32_t stream_switches; // calls after which the thread's work went on to another stream
    uint32_t needs[NEED_LIMIT];
};

struct related_site {
    const char *role;
    uint32_t site;
};

struct proposal {
    enum cause cause;
    enum certainty certainty;
    uint32_t site;
    GArray *edits; // of struct site_edit
    struct tally tally;
    int64_t
        weight;   // the time that it visibly touches: a guide to where to look first, not a saving
    bool evident; // the trace shows it keeping streams apart, even with no replay
    bool needs_repeating; // its fix costs about what it saves the first time, as pinning does
    bool stands_alone;    // never merged with the other faults of its site
    GArray *related;      // of struct related_site

    char *title, *fix, *assumes;
    GPtrArray *evidence;
    bool needs_rebuild;
    const char *cure;
    int64_t cpu_ns;
};

// What rules are given.
struct inquiry {
    const struct model *model;
    const struct program *program;
    GPtrArray *proposals;
    uint32_t *site_roles;  // by site: a bit for each enum call_role seen there in the analysed time
    uint32_t stream_count; // with work in the analysed time
    bool *busy_streams;
};

#define ROLE_BIT(role) (UINT32_C(1) << (role))
#define ANY_ROLE UINT32_MAX
#define WORK_ROLES                                                               \
    (ROLE_BIT(ROLE_LAUNCH) | ROLE_BIT(ROLE_GRAPH_LAUNCH) | ROLE_BIT(ROLE_COPY) | \
     ROLE_BIT(ROLE_MEMSET))

typedef bool call_test(const struct model *model, const struct call *call, const struct step *step);

// Adds the site's calls of these roles that pass the test, and says whether there were any.
// The tally starts as all zero, and passes to a proposal or to tally_clear.
bool tally_site(const struct inquiry *inquiry, uint32_t site, uint32_t roles, call_test *test,
                struct tally *tally);
void tally_clear(struct tally *tally);
// The need that most of its calls have; NEED_NONE if at least half have none.
enum need tally_need(const struct tally *tally);

static inline uint32_t tally_count(const struct tally *tally)
{
    return tally->calls ? tally->calls->len : 0;
}

// For a loop over a tally, whose calls lie far apart in a long trace: those to come are fetched.
static inline const struct call *tally_call(const struct inquiry *inquiry,
                                            const struct tally *tally, uint32_t i)
{
    const uint32_t *calls = (const void *)tally->calls->data;
    if (i + FETCH_DISTANCE < tally->calls->len)
        program_prefetch(inquiry->program,
                         calls[i + FETCH_DISTANCE] - inquiry->program->first_call);
    return &inquiry->model->calls[calls[i]];
}

static inline const struct step *tally_step(const struct inquiry *inquiry,
                                            const struct tally *tally, uint32_t i)
{
    return &inquiry->program->steps[tally_call(inquiry, tally, i) - inquiry->program->calls];
}

// Takes over the tally. The proposal starts as sure, needing a rebuild, with its cause's usual fix.
struct proposal *propose(struct inquiry *inquiry, enum cause cause, uint32_t site,
                         struct tally *tally);
void proposal_free(struct proposal *proposal);
void proposal_edit(struct proposal *proposal, uint32_t site, unsigned edits);
void proposal_relate(struct proposal *proposal, const char *role, uint32_t site);
G_GNUC_PRINTF(2, 3) void proposal_say(struct proposal *proposal, const char *format, ...);
G_GNUC_PRINTF(2, 3) void set_text(char **text, const char *format, ...);
// Inside a library, the fix is in that library's words; if it has none, the gain is conditional.
void proposal_take_advice(const struct inquiry *inquiry, struct proposal *proposal,
                          enum advice_topic topic);

// For a fault with one fix and many sites: one proposal for all the calls that pass the test, at
// the site that weighs most. NULL if there are none. `accept`, which may be NULL, picks the sites.
struct spread_fault {
    enum cause cause;
    uint32_t roles;
    call_test *test;
    bool (*accept)(const struct inquiry *inquiry, uint32_t site, const struct tally *tally);
    int64_t (*weigh)(const struct model *model, const struct call *call);
    unsigned site_edits;
};
struct proposal *propose_spread(struct inquiry *inquiry, const struct spread_fault *fault);
