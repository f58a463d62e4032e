#include "analyzer/cli/request.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/cli/cures.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/findings/suppress.h"

enum {
    FIRST_LONG_OPTION = 256
};

static const struct option_type {
    const char *name, *value, *help;
    char letter;
} option_types[OPTION_LIMIT] = {
    [OPTION_FORMAT] = {"format", "FORMAT", "one of the formats below"},
    [OPTION_PLAIN_FORMAT] = {"format", "FORMAT", "text (the default) or json"},
    [OPTION_OUTPUT] = {"output", "FILE", "write the result to FILE, whole or not at all", 'o'},
    [OPTION_RANGE] = {"range", "NAME", "analyse only the time inside this NVTX range"},
    [OPTION_FROM] = {"from", "TIME", "start this long after the trace began, such as 1.5s"},
    [OPTION_TO] = {"to", "TIME", "end this long after the trace began, such as 200ms"},
    [OPTION_DEBUG_DIR] = {"debug-dir", "DIR", "look here for debug files and binaries; repeatable"},
    [OPTION_STACKS] = {"stacks", NULL, "show each finding's whole call stack"},
    [OPTION_ALL] = {"all", NULL, "also list the findings that are too small to matter"},
    [OPTION_SOURCE_ROOT] = {"source-root", "DIR", "make SARIF's paths relative to DIR"},
    [OPTION_SUPPRESS] = {"suppress", "FILE", "leave out the waits that FILE names; repeatable"},
    [OPTION_MAX_LOSS] = {"max-loss", "PERCENT", "pass if the fixes would save no more than this"},
    [OPTION_MAX_LOOP_LOSS] = {"max-loop-loss", "PERCENT",
                              "the same, of an iteration of the main loop"},
    [OPTION_MIN_BUSY] = {"min-busy", "PERCENT",
                         "pass if kernels ran for this much of the main loop"},
    [OPTION_NUMBER] = {"number", "N", "take the kernel's Nth run, not a typical one"},
    [OPTION_CAPTURE] = {"capture", "WHAT", "all, manual (see `cctrace start`) or profiler"},
    [OPTION_DELAY] = {"delay", "TIME", "start recording this long after the program, such as 5min"},
    [OPTION_DURATION] = {"duration", "TIME", "record this long, report, and let the program go on"},
    [OPTION_SAMPLING] = {"sampling", "HOW",
                         "of host code: auto, off, or signal without perf events"},
    [OPTION_NO_PRELOAD] = {"no-preload", NULL, "let the driver load the tracer; for ASan programs"},
    [OPTION_TRY] = {"try", "CURE,...", "run the program twice: without these cures, then with"},
    [OPTION_HELP] = {"help", NULL, "show this help", 'h'},
};

static const struct time_unit {
    const char *name;
    double ns;
} time_units[] = {
#include "trace/time_units.def"
};

// Returns what follows a number that is not negative, or NULL if there is none.
static const char *parse_amount(const char *text, double *amount)
{
    char *end;
    *amount = g_ascii_strtod(text, &end);
    return end != text && isfinite(*amount) && *amount >= 0 ? end + strspn(end, " ") : NULL;
}

// Each of these returns NULL, or the fault.
static const char *parse_time(const char *text, int64_t *ns)
{
    double amount;
    const char *unit = parse_amount(text, &amount);
    for (size_t i = 0; unit && i < G_N_ELEMENTS(time_units); i++) {
        if (g_ascii_strcasecmp(unit, time_units[i].name) != 0 && (*unit || amount > 0))
            continue;
        if (amount * time_units[i].ns >= 0x1p62)
            return "it is longer than any trace";
        *ns = llround(amount * time_units[i].ns);
        return NULL;
    }
    return "give a time with its unit, such as 200ms, 1.5s or 2min";
}

static const char *parse_percent(const char *text, double *percent)
{
    const char *rest = parse_amount(text, percent);
    bool valid = rest && (!*rest || g_str_equal(rest, "%")) && *percent <= 100;
    return valid ? NULL : "give a percentage from 0 to 100, such as 5 or 2.5";
}

static const char *check_folder(const char *path)
{
    struct stat status;
    if (stat(path, &status) || access(path, R_OK))
        return g_strerror(errno);
    return S_ISDIR(status.st_mode) ? NULL : g_strerror(ENOTDIR);
}

static bool is_either(const char *word, const char *one, const char *other)
{
    return !g_ascii_strcasecmp(word, one) || !g_ascii_strcasecmp(word, other);
}

static const char *take_value(struct request *request, enum option_id id, char *value)
{
    switch (id) {
    case OPTION_FORMAT:
        request->format = output_format_named(value);
        return request->format ? NULL : "no such format; `cctrace report --help` lists them";
    case OPTION_PLAIN_FORMAT:
        request->json = !g_ascii_strcasecmp(value, "json");
        return is_either(value, "text", "json") ? NULL : "choose text or json";
    case OPTION_OUTPUT:
        request->output = value;
        return NULL;
    case OPTION_RANGE:
        request->scope.range = value;
        return NULL;
    case OPTION_FROM:
        return parse_time(value, &request->scope.from);
    case OPTION_TO:
        return parse_time(value, &request->scope.to);
    case OPTION_DEBUG_DIR:
        g_ptr_array_insert(request->debug_dirs, (int)request->debug_dirs->len - 1, value);
        return check_folder(value);
    case OPTION_SOURCE_ROOT:
        request->source_root = value;
        return NULL;
    case OPTION_MAX_LOSS:
        return parse_percent(value, &request->max_loss);
    case OPTION_MAX_LOOP_LOSS:
        return parse_percent(value, &request->max_loop_loss);
    case OPTION_MIN_BUSY:
        return parse_percent(value, &request->min_busy);
    case OPTION_NUMBER:
        return g_ascii_string_to_unsigned(value, 10, 1, G_MAXUINT64, &request->number, NULL)
                   ? NULL
                   : "give a whole number from 1";
    case OPTION_CAPTURE:
        request->capture = value;
        return is_either(value, "all", "profiler") || is_either(value, "manual", "manual")
                   ? NULL
                   : "choose all, manual or profiler";
    case OPTION_DELAY:
        return parse_time(value, &request->delay);
    case OPTION_DURATION:
        return parse_time(value, &request->duration);
    case OPTION_SAMPLING:
        request->sampling = value;
        return is_either(value, "auto", "signal") || is_either(value, "off", "off")
                   ? NULL
                   : "choose auto, signal or off";
    case OPTION_TRY:
        return cures_parse(value, &request->cures)
                   ? NULL
                   : "no such cure; `cctrace run --help` lists them";
    default:
        return NULL;
    }
}

static bool take_option(struct request *request, enum option_id id, char *value)
{
    const char *name = option_types[id].name;
    request->given |= 1U << id;
    if (!value)
        return true;
    if (!*value)
        return complain("--%s needs a value", name);
    g_autoptr(GError) error = NULL;
    if (id == OPTION_SUPPRESS)
        return suppressions_load(request->suppressions, value, &error) || complain_of(error);
    const char *fault = take_value(request, id, value);
    return !fault || complain("--%s %s: %s", name, value, fault);
}

static bool takes(const struct verb *verb, enum option_id id)
{
    return (verb->options | TAKES(HELP)) & 1U << id;
}

static bool take_options(struct request *request, const struct verb *verb, int argc, char **argv)
{
    struct option options[OPTION_LIMIT + 1] = {0}, *next = options;
    // A program's own options are not ours.
    g_autoptr(GString) letters = g_string_new(verb->starts_program ? "+:" : ":");
    for (enum option_id id = 0; id < OPTION_LIMIT; id++) {
        const struct option_type *type = &option_types[id];
        if (!takes(verb, id))
            continue;
        *next++ = (struct option){type->name, type->value != NULL, .val = FIRST_LONG_OPTION + id};
        if (type->letter)
            g_string_append_printf(letters, "%c%s", type->letter, type->value ? ":" : "");
    }
    for (int found; (found = getopt_long(argc, argv, letters->str, options, NULL)) >= 0;) {
        if (found == ':')
            return complain("%s needs a value", argv[optind - 1]);
        if (found == '?') {
            bool is_letter = optopt && optopt < FIRST_LONG_OPTION;
            const char letter[] = {'-', (char)optopt, '\0'};
            return complain("%s does not take %s; see `cctrace %s --help`", verb->name,
                            is_letter ? letter : argv[optind - 1], verb->name);
        }
        enum option_id id = 0;
        while (found != (int)(FIRST_LONG_OPTION + id) && found != option_types[id].letter)
            id++;
        if (!take_option(request, id, optarg))
            return false;
    }
    return true;
}

static bool check_window(const struct request *request)
{
    bool is_manual = request->capture && !g_ascii_strcasecmp(request->capture, "manual");
    bool follows_profiler = request->capture && !g_ascii_strcasecmp(request->capture, "profiler");
    if ((request->given & TAKES(DURATION)) && !request->duration)
        return complain("--duration must be longer than 0");
    if (request->delay && (is_manual || follows_profiler))
        return complain("--delay and --capture %s both say when to start", request->capture);
    if (request->duration && follows_profiler)
        return complain("--duration and --capture %s both say when to stop", request->capture);
    if (request->cures && (request->delay || request->duration || is_manual))
        return complain("--try compares whole runs, so it takes no window");
    return true;
}

bool request_parse(struct request *request, const struct verb *verb, int argc, char **argv)
{
    *request = (struct request){.verb = verb,
                                .format = output_formats,
                                .debug_dirs = g_ptr_array_new(),
                                .suppressions = suppressions_new()};
    g_ptr_array_add(request->debug_dirs, NULL);
    if (!take_options(request, verb, argc, argv))
        return false;
    request->operands = argv + optind;
    request->operand_count = argc - optind;
    if (request->given & TAKES(HELP))
        return true;
    if ((request->given & TAKES(TO)) && request->scope.to <= request->scope.from)
        return complain("--to must be later than %s",
                        request->given & TAKES(FROM) ? "--from" : "the start");
    if (request->operand_count < verb->fewest || request->operand_count > verb->most)
        return complain("%s takes %s; see `cctrace %s --help`", verb->name,
                        verb->most ? verb->operands : "no arguments", verb->name);
    return check_window(request);
}

void request_clear(struct request *request)
{
    g_ptr_array_unref(request->debug_dirs);
    suppressions_free(request->suppressions);
}

void request_print_options(const struct verb *verb)
{
    puts("\noptions:");
    for (enum option_id id = 0; id < OPTION_LIMIT; id++) {
        const struct option_type *type = &option_types[id];
        const char letter[] = {'-', type->letter, ',', '\0'};
        g_autofree char *term = g_strdup_printf("%3s --%s %s", type->letter ? letter : "",
                                                type->name, type->value ? type->value : "");
        if (takes(verb, id))
            print_term(term, type->help);
    }
    if (takes(verb, OPTION_FORMAT)) {
        puts("\nformats:");
        for (const struct output_format *format = output_formats; format->name; format++)
            print_term(format->name, format->description);
    }
    if (takes(verb, OPTION_TRY)) {
        puts("\ncures:");
        for (const struct cure *cure = cures; cure->name; cure++)
            print_term(cure->name, cure->description);
    }
}
