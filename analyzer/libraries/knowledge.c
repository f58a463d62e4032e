#include "analyzer/libraries/knowledge.h"

const struct library_call *const library_calls[] = {thrust_calls, nvidia_calls, framework_calls,
                                                    NULL};

enum {
    MOST_ANSWERS = 1024,
    LONGEST_REMEMBERED = 255
};

// Each stack asks about the same few names, and GLib allocates 4 KB for every match.
struct matcher {
    GRegex *regex;
    GHashTable *answers; // by text
};

static GMutex matchers_lock;

// Compiled on first use, and kept for all traces. The caller holds the lock.
static const struct matcher *compiled(const char *pattern)
{
    static GHashTable *matchers;
    if (!matchers)
        matchers = g_hash_table_new(NULL, NULL);
    struct matcher *matcher = g_hash_table_lookup(matchers, pattern);
    if (!matcher) {
        g_autofree char *whole = g_strdup_printf("^(?:%s)$", pattern);
        // Unless it is compiled to machine code, each match takes another 20 KB.
        const GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_OPTIMIZE;
        matcher = g_new(struct matcher, 1);
        *matcher = (struct matcher){g_regex_new(whole, flags, 0, NULL),
                                    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
        g_hash_table_insert(matchers, (char *)pattern, matcher);
    }
    return matcher;
}

bool pattern_matches(const char *pattern, const char *text)
{
    if (!pattern || !text)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&matchers_lock);
    const struct matcher *matcher = compiled(pattern);
    if (strnlen(text, LONGEST_REMEMBERED + 1) > LONGEST_REMEMBERED)
        return g_regex_match(matcher->regex, text, 0, NULL);
    void *answer;
    if (!g_hash_table_lookup_extended(matcher->answers, text, NULL, &answer)) {
        if (g_hash_table_size(matcher->answers) == MOST_ANSWERS)
            g_hash_table_remove_all(matcher->answers);
        answer = GINT_TO_POINTER(g_regex_match(matcher->regex, text, 0, NULL));
        g_hash_table_insert(matcher->answers, g_strdup(text), answer);
    }
    return answer;
}

char *pattern_expand(const char *pattern, const char *subject, const char *text)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&matchers_lock);
    return g_regex_replace(compiled(pattern)->regex, subject, -1, 0, text, 0, NULL);
}

enum owner_id owner_matching(size_t field, const char *text)
{
    for (enum owner_id id = 0; id < OWNER_LIMIT; id++)
        if (pattern_matches(G_STRUCT_MEMBER(const char *, &owners[id], field), text))
            return id;
    return OWNER_USER;
}

static const struct library_call *find_call(enum owner_id owner, const char *function,
                                            enum call_role role, const char *kernel)
{
    for (size_t i = 0; library_calls[i]; i++)
        for (const struct library_call *call = library_calls[i]; call->owner; call++)
            if (call->owner == owner &&
                (pattern_matches(call->functions, function) || (role && call->role == role) ||
                 pattern_matches(call->kernels, kernel)))
                return call;
    return NULL;
}

const struct library_call *library_call_named(enum owner_id owner, const char *function)
{
    return function ? find_call(owner, function, ROLE_UNKNOWN, NULL) : NULL;
}

const struct library_call *library_call_hinted(enum owner_id owner,
                                               const struct origin_hints *hints)
{
    return find_call(owner, NULL, call_type_of(hints->call)->role, hints->kernel);
}

static void apply_advice(struct origin *origin, const struct advice *advice)
{
    const char *topics[ADVICE_TOPIC_LIMIT] = {
        [ADVICE_WAIT] = advice->wait ? advice->wait : advice->readback,
        [ADVICE_ALLOCATION] = advice->allocation,
        [ADVICE_PAGEABLE] = advice->pageable ? advice->pageable : advice->readback,
        [ADVICE_DEFAULT_STREAM] = advice->default_stream,
        [ADVICE_MANY_CALLS] = advice->many_calls,
        [ADVICE_SMALL_COPIES] = advice->small_copies ? advice->small_copies : advice->many_calls,
    };
    origin->download_advice = advice->download;
    for (int topic = 0; topic < ADVICE_TOPIC_LIMIT; topic++)
        if (topics[topic] || advice->always)
            origin->advice[topic] = topics[topic] ? topics[topic] : advice->always;
    if (advice->joint || advice->always)
        origin->joint_advice = advice->joint;
}

static bool calls_within(const struct origin *origin, const char *pattern)
{
    g_autoptr(GString) functions = g_string_new(NULL);
    for (size_t i = origin->site_depth; i--;) {
        const char *function = origin->stack.frames[i]->function;
        g_autofree char *name = function ? symbols_bare_name(function) : NULL;
        g_string_append_printf(functions, "%s ", name ? name : "?");
    }
    return pattern_matches(pattern, functions->str);
}

void origin_set_library(struct origin *origin, enum owner_id owner, const struct library_call *call)
{
    origin->library = owners[owner].name;
    origin->library_is_prebuilt = owners[owner].modules || owner == OWNER_PACKAGE;
    if (owners[owner].advice)
        apply_advice(origin, owners[owner].advice);
    if (!call || !call->behaviour)
        return;
    const struct behaviour *behaviour = call->behaviour;
    while (behaviour->unless_within && calls_within(origin, behaviour->unless_within))
        behaviour = behaviour->otherwise;
    origin->traits = behaviour->traits;
    origin->backward_call = behaviour->backward_call;
    if (behaviour->other_interface) {
        memset((void *)origin->advice, 0, sizeof origin->advice);
        origin->joint_advice = NULL;
    }
    apply_advice(origin, &behaviour->advice);
}
