// A possible finding: a cause at a site, the edits that would fix it, and the words for it.
// Whether it is worth anything is for the replay to say.
#pragma once

#include "analyzer/causes/causes.h"
#include "analyzer/causes/support/tally.h"
#include "analyzer/replay/edits.h"
#include "analyzer/replay/schedule.h"

enum certainty {
    CERTAINTY_SURE,        // nothing in the trace says that the program needs it as it is
    CERTAINTY_CONDITIONAL, // the gain would need the program's logic changed
    CERTAINTY_INFORMATION, // worth knowing, with no time to gain
    CERTAINTY_BUG,         // the program's results are at stake, and not its time
};

struct related_site {
    const char *role;
    uint32_t site;
};

// What an earlier release called a fault, and where it put it. Suppressions may still say so.
struct former_name {
    enum cause cause;
    const struct origin *origin;
};

// How a fix relates to those of the other faults at its site, which become one finding.
enum reach {
    REACH_PART,     // the user has to apply the others too
    REACH_COVERS,   // following it also does what the others ask
    REACH_REPLACES, // what else might be done there no longer applies
};

struct proposal {
    enum cause cause;
    enum certainty certainty;
    uint32_t site;
    const struct origin
        *host_origin; // for a fault of the host's own code: the place to show, else NULL
    enum zone zone;   // of its calls and edits
    bool one_off;     // it would not grow with the main loop
    GArray *edits;    // of struct edit
    struct tally tally;
    int64_t
        weight;   // the time that it visibly touches: a guide to where to look first, not a saving
    bool evident; // the trace shows it keeping streams apart, even with no replay
    bool needs_repeating; // its fix costs about what it saves the first time, as pinning does
    bool may_not_pay;     // it needs repeating, and does not repeat
    bool stands_alone;    // never merged with the other faults of its site
    bool has_likes;       // though it stands alone, other sites may have the same fault
    // If other lines copy the buffer that its fix pins, a site that stands for them all; else NULL.
    const struct site *first_copier;
    enum reach reach;
    bool is_implied;      // any other fix at its site brings this one along
    bool worth_a_mention; // its first evidence stays when it is merged into another
    GArray *related;      // of struct related_site
    GArray *former_names; // of struct former_name

    GArray *removed_calls;  // that its fix does away with, with their other faults; may be NULL
    bool takes_their_place; // those faults get no findings of their own

    // The addresses of the texts that `fix` was made from, which identify its remedies.
    GPtrArray *remedies;
    // If the fix is all a library's advice: the TOPIC_BIT of each fault, and its joint remedies.
    unsigned topics;
    const struct joint_advice *joint_advice;

    char *title, *fix, *assumes;
    GPtrArray *evidence;
    // For a fix that depends on the program's data: what is known of that. Each text may be NULL.
    bool concerns_data;
    enum basis basis;
    char *data_statement, *buffer;
    bool needs_rebuild;
    const char *cure;
    int64_t cpu_ns;
    int64_t at_stake_ns; // of the loops' time, for information that may be the largest loss
    // For information that the other fixes may make untrue. The schedule has an entry for each
    // call, and is NULL if there are none.
    bool (*holds_after_fixes)(const struct program *program, const struct proposal *proposal,
                              const struct scheduled *schedule);
};

static inline bool proposal_has_gain(const struct proposal *proposal)
{
    return proposal->certainty <= CERTAINTY_CONDITIONAL;
}

// Takes over the tally. The proposal starts as sure, needing a rebuild, with its cause's usual fix.
struct proposal *propose(struct scan *scan, enum cause cause, uint32_t site, struct tally *tally);
void proposal_free(struct proposal *proposal);
void proposal_edit(struct proposal *proposal, uint32_t site, const struct rewrite *rewrite);
void proposal_edit_everywhere(const struct scan *scan, struct proposal *proposal,
                              const struct rewrite *rewrite);
// The text must outlive the proposal. Nothing changes if it is NULL.
void proposal_advise(struct proposal *proposal, const char *fix);
G_GNUC_PRINTF(2, 3) void proposal_fix(struct proposal *proposal, const char *format, ...);
void proposal_relate(struct proposal *proposal, const char *role, uint32_t site);
void proposal_was(struct proposal *proposal, enum cause cause, const struct origin *origin);
G_GNUC_PRINTF(2, 3) void proposal_say(struct proposal *proposal, const char *format, ...);
// Says what is known of the data. `buffer`, which may be NULL, is the one that this is about.
G_GNUC_PRINTF(4, 5)
void proposal_state(struct proposal *proposal, enum basis basis, const char *buffer,
                    const char *format, ...);
G_GNUC_PRINTF(2, 3) void set_text(char **text, const char *format, ...);
// Inside a library, the fix is in that library's words; if it has none, the gain is conditional.
void proposal_take_advice(const struct scan *scan, struct proposal *proposal,
                          enum advice_topic topic);
// Gives the proposal its library's one remedy for the faults of both. False if there is none.
bool proposal_take_joint_advice(struct proposal *proposal, const struct proposal *other);
// Whether the proposal's fix already says what the other's does.
bool proposal_has_remedy(const struct proposal *proposal, const struct proposal *other);

// For a fault with one fix and many sites: one proposal for all the calls selected, at
// the site that weighs most. NULL if there are none. `accept`, which may be NULL, picks the sites.
struct spread_fault {
    enum cause cause;
    struct selection calls;
    bool (*accept)(const struct scan *scan, uint32_t site, const struct tally *tally);
    int64_t (*weigh)(const struct scan *scan, const struct call *call);
    const struct rewrite *rewrite; // for each of the sites; may be NULL
};
struct proposal *propose_spread(struct scan *scan, const struct spread_fault *fault);
