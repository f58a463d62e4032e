#include "analyzer/libraries/knowledge.h"

#include <inttypes.h>

// What the tables say of one frame, apart from the stack that it is in.
struct verdict {
    enum owner_id owner;
    enum owner_id entry_of; // the library whose C function it is named like
    char *name;             // without template arguments; NULL if unknown
};

struct libraries {
    struct symbols *symbols;
    GHashTable *origins;  // by stack id
    GHashTable *verdicts; // by frame
    GHashTable *modules;  // the owner of each path
    GStringChunk *strings;
};

// Compiled on first use, and kept for all traces.
static GRegex *compiled(const char *pattern)
{
    static GHashTable *regexes;
    if (!regexes)
        regexes = g_hash_table_new(NULL, NULL);
    GRegex *regex = g_hash_table_lookup(regexes, pattern);
    if (!regex) {
        g_autofree char *whole = g_strdup_printf("^(?:%s)$", pattern);
        regex = g_regex_new(whole, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
        g_hash_table_insert(regexes, (char *)pattern, regex);
    }
    return regex;
}

static bool matches(const char *pattern, const char *text)
{
    return pattern && text && g_regex_match(compiled(pattern), text, 0, NULL);
}

// The first owner whose pattern, at this offset in its row, matches.
static enum owner_id owner_matching(size_t field, const char *text)
{
    for (enum owner_id id = 0; id < OWNER_LIMIT; id++)
        if (matches(G_STRUCT_MEMBER(const char *, &owners[id], field), text))
            return id;
    return OWNER_USER;
}
#define OWNER_BY(field, text) owner_matching(offsetof(struct owner, field), text)

// Programs have functions of their own with names like cudaCheck, so only traced calls count.
static bool is_runtime_call(const char *name)
{
    if (!name || !g_str_has_prefix(name, "cuda"))
        return false;
    size_t length = strcspn(name, "_");
    if (!matches("(_v\\d+)?(_pt(sz|ds))?", name + length))
        return false;
    for (unsigned id = 0; id < CALL_LIMIT; id++) {
        const char *call = call_types[id].name;
        if (call && strlen(call) == length && strncmp(call, name, length) == 0)
            return true;
    }
    return false;
}

static enum owner_id module_owner(struct libraries *libraries, const char *path)
{
    void *owner;
    if (!g_hash_table_lookup_extended(libraries->modules, path, NULL, &owner)) {
        owner = GUINT_TO_POINTER(OWNER_BY(modules, path));
        g_hash_table_insert(libraries->modules, (char *)path, owner);
    }
    return GPOINTER_TO_UINT(owner);
}

static enum owner_id code_owner(const struct frame *frame, const char *name)
{
    if (frame->runtime || (!frame->file && is_runtime_call(name)))
        return OWNER_RUNTIME;
    // The C++ library never calls CUDA. These hold a user's lambda that left no frame of its own.
    if (!frame->file && matches("std::.*(_M_invoke|_M_run|__thread_proxy)", name))
        return OWNER_USER;
    enum owner_id owner = OWNER_BY(namespaces, name);
    if (owner || !frame->file || !symbols_is_vendor_source(frame->file))
        return owner;
    owner = OWNER_BY(headers, frame->file);
    return owner ? owner : OWNER_SYSTEM;
}

static void verdict_free(void *data)
{
    g_free(((struct verdict *)data)->name);
    g_free(data);
}

static const struct verdict *judge(struct libraries *libraries, const struct frame *frame)
{
    struct verdict *verdict = g_hash_table_lookup(libraries->verdicts, frame);
    if (verdict)
        return verdict;
    verdict = g_new0(struct verdict, 1);
    verdict->name = frame->function ? symbols_bare_name(frame->function) : NULL;
    verdict->owner = module_owner(libraries, frame->module);
    if (!verdict->owner)
        verdict->owner = code_owner(frame, verdict->name);
    if (!verdict->owner && !frame->file)
        verdict->entry_of = OWNER_BY(entries, verdict->name);
    g_hash_table_insert(libraries->verdicts, (void *)frame, verdict);
    return verdict;
}

// A stack with the owner of each frame.
struct walk {
    struct stack stack;
    struct verdict *frames;
    const struct origin_hints *hints;
};

// A static library's inner functions may have any name, but lie within its entry point.
static void claim_static_library(struct walk *walk)
{
    size_t entry = 0;
    for (size_t i = 0; i < walk->stack.depth &&
                       !walk->stack.frames[i]->file + (walk->frames[i].owner != OWNER_USER);
         i++) {
        if (walk->frames[i].owner >= OWNER_CURAND)
            return;
        if (walk->frames[i].entry_of) {
            entry = i;
            break;
        }
    }
    for (size_t i = 0; entry && i <= entry; i++)
        if (walk->frames[i].owner == OWNER_USER)
            walk->frames[i].owner = walk->frames[entry].entry_of;
}

static const char *last_name(const char *name)
{
    const char *separator = g_strrstr(name, "::");
    return separator ? separator + 2 : name;
}

// nvcc gives each kernel a host function of the same name, which calls the stub or absorbs it.
static bool is_kernel_on_host(const struct walk *walk, size_t index)
{
    const char *name = walk->frames[index].name;
    if (!name || !index)
        return false;
    const struct verdict *callee = &walk->frames[index - 1];
    if (callee->owner == OWNER_STUB) {
        g_autofree char *mangled =
            g_strdup_printf("%zu%s", strlen(last_name(name)), last_name(name));
        g_autofree char *wrapper = g_strconcat("__wrapper__device_stub_", last_name(name), NULL);
        return strstr(callee->name, mangled) || g_str_has_suffix(callee->name, wrapper);
    }
    if (callee->owner != OWNER_RUNTIME || walk->stack.frames[index]->file || !walk->hints->kernel ||
        call_type_of(walk->hints->call)->role != ROLE_LAUNCH)
        return false;
    g_autofree char *kernel = symbols_function_name(walk->hints->kernel);
    return strcmp(kernel, walk->stack.frames[index]->function) == 0;
}

static size_t first_owned_by(const struct walk *walk, enum owner_id owner)
{
    size_t i = 0;
    while (i < walk->stack.depth && walk->frames[i].owner != owner)
        i++;
    return i;
}

static size_t find_site(struct walk *walk)
{
    size_t depth = walk->stack.depth, site = first_owned_by(walk, OWNER_USER);
    if (site < depth && is_kernel_on_host(walk, site)) {
        walk->frames[site].owner = OWNER_STUB;
        site = first_owned_by(walk, OWNER_USER);
    }
    // Extension modules call each other through the interpreter too, but run no bytecode.
    size_t interpreter = first_owned_by(walk, OWNER_INTERPRETER);
    for (size_t i = interpreter; i < site; i++)
        if (matches("_?PyEval_EvalFrame\\w*", walk->frames[i].name))
            return i;
    if (MIN(site, interpreter) < depth)
        return MIN(site, interpreter);
    // A library's own thread, or a stack that was cut.
    for (size_t i = depth; i--;)
        if (walk->frames[i].owner >= OWNER_FIRST_LIBRARY)
            return i;
    return depth - 1;
}

static const struct library_call *call_named(enum owner_id owner, const char *name)
{
    for (size_t i = 0; i < library_call_count; i++)
        if (library_calls[i].owner == owner && matches(library_calls[i].functions, name))
            return &library_calls[i];
    return NULL;
}

static const struct library_call *call_hinted(enum owner_id owner, const struct origin_hints *hints)
{
    enum call_role role = call_type_of(hints->call)->role;
    for (size_t i = 0; i < library_call_count; i++) {
        const struct library_call *call = &library_calls[i];
        if (call->owner == owner &&
            ((call->role && call->role == role) || matches(call->kernels, hints->kernel)))
            return call;
    }
    return NULL;
}

static const char *keep(struct libraries *libraries, const char *text)
{
    return text ? g_string_chunk_insert_const(libraries->strings, text) : NULL;
}

static void describe(struct origin *origin, enum owner_id owner, const struct library_call *call)
{
    origin->library = owners[owner].name;
    origin->traits = call ? call->traits : 0;
    for (int topic = 0; topic < ADVICE_TOPIC_LIMIT; topic++)
        origin->advice[topic] =
            call && call->advice[topic] ? call->advice[topic] : owners[owner].advice[topic];
}

// The outermost library within the site is the one that the user called. Of its frames, the
// outermost that the table knows names the call.
static void find_library_call(struct libraries *libraries, const struct walk *walk,
                              struct origin *origin)
{
    size_t end = origin->site_depth + 1;
    while (end && walk->frames[end - 1].owner < OWNER_FIRST_LIBRARY)
        end--;
    if (!end)
        return;
    enum owner_id owner = walk->frames[end - 1].owner;
    for (size_t i = end; i--;) {
        const char *name = walk->frames[i].name;
        const struct library_call *call =
            walk->frames[i].owner == owner ? call_named(owner, name) : NULL;
        if (!call)
            continue;
        g_autofree char *known_as = call->name ? g_regex_replace(compiled(call->functions), name,
                                                                 -1, 0, call->name, 0, NULL)
                                               : NULL;
        origin->library_call = keep(libraries, known_as ? known_as : name);
        describe(origin, owner, call);
        return;
    }
    const struct library_call *call = call_hinted(owner, walk->hints);
    describe(origin, owner, call);
    origin->library_call =
        call && call->role ? call->name : keep(libraries, walk->frames[end - 1].name);
}

static char *key_of(const struct walk *walk, const struct origin *origin)
{
    const struct frame *site = origin->site;
    GString *key = g_string_new(NULL);
    if (site->file)
        g_string_printf(key, "%s:%" PRIu32 " %s", site->file, site->line,
                        site->function ? site->function : "");
    else if (walk->frames[origin->site_depth].owner == OWNER_INTERPRETER && origin->library_call)
        g_string_printf(key, "%.1024s", site->module);
    else
        g_string_printf(key, "%.1024s+%" PRIx64, site->module ? site->module : "",
                        site->module_offset);
    if (origin->library_call)
        g_string_append_printf(key, " %s", origin->library_call);
    return g_string_free(key, false);
}

static void trace_origin(struct libraries *libraries, struct origin *origin,
                         const struct origin_hints *hints)
{
    g_autofree struct verdict *frames = g_new(struct verdict, origin->stack.depth);
    for (size_t i = 0; i < origin->stack.depth; i++)
        frames[i] = *judge(libraries, origin->stack.frames[i]);
    struct walk walk = {origin->stack, frames, hints};
    claim_static_library(&walk);
    origin->site_depth = find_site(&walk);
    origin->site = origin->stack.frames[origin->site_depth];
    origin->through_runtime |= first_owned_by(&walk, OWNER_RUNTIME) < origin->site_depth;
    find_library_call(libraries, &walk, origin);
    g_autofree char *key = key_of(&walk, origin);
    origin->key = keep(libraries, key);
}

struct libraries *libraries_new(struct symbols *symbols)
{
    struct libraries *libraries = g_new(struct libraries, 1);
    *libraries = (struct libraries){
        .symbols = symbols,
        .origins = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .verdicts = g_hash_table_new_full(NULL, NULL, NULL, verdict_free),
        .modules = g_hash_table_new(NULL, NULL),
        .strings = g_string_chunk_new(1 << 12),
    };
    return libraries;
}

void libraries_free(struct libraries *libraries)
{
    if (!libraries)
        return;
    g_hash_table_unref(libraries->origins);
    g_hash_table_unref(libraries->verdicts);
    g_hash_table_unref(libraries->modules);
    g_string_chunk_free(libraries->strings);
    g_free(libraries);
}

const struct origin *libraries_origin(struct libraries *libraries, uint32_t stack,
                                      const struct origin_hints *hints)
{
    struct origin *origin = g_hash_table_lookup(libraries->origins, GUINT_TO_POINTER(stack));
    if (origin)
        return origin;
    origin = g_new0(struct origin, 1);
    g_hash_table_insert(libraries->origins, GUINT_TO_POINTER(stack), origin);
    origin->stack = symbols_stack(libraries->symbols, stack);
    origin->key = "";
    origin->through_runtime = hints->flags & (TRACE_CALL_SAW_WRAPPER | TRACE_CALL_SAW_RUNTIME);
    if (origin->stack.depth)
        trace_origin(libraries, origin, hints);
    return origin;
}
