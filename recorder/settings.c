#include "recorder/settings.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "recorder/clock.h"

#define SPACE " \t\r\n"

struct settings settings;

#define VARIABLE(name, field, fallback)                       \
    {                                                         \
        name, settings.field, sizeof settings.field, fallback \
    }
static const struct variable {
    const char *name;
    char *value;
    size_t size;
    const char *fallback;
} variables[] = {
    VARIABLE("CCTRACE_OUTPUT", output, SETTINGS_DEFAULT_OUTPUT),
    VARIABLE("CCTRACE_REPORT", report, "stderr"),
    VARIABLE("CCTRACE_INDEX", index, ""),
    VARIABLE("CCTRACE_CUPTI", cupti, ""),
    VARIABLE("CCTRACE_MAX_SIZE", max_size, "4G"),
    VARIABLE("CCTRACE_CAPTURE", capture, "all"),
    VARIABLE("CCTRACE_DELAY", delay, ""),
    VARIABLE("CCTRACE_DURATION", duration, ""),
    VARIABLE("CCTRACE_GRAPHS", graphs, "auto"),
    VARIABLE("CCTRACE_OBSERVE", observe, "all"),
    VARIABLE("CCTRACE_SAMPLING", sampling, "auto"),
};

// Space around a value is an accident of a job script, such as its CRLF line ends.
static void load_variable(const struct variable *variable)
{
    const char *value = secure_getenv(variable->name);
    value = value ? value + strspn(value, SPACE) : "";
    if (!*value)
        value = variable->fallback;
    size_t length = strlen(value);
    while (length && strchr(SPACE, value[length - 1]))
        length--;
    snprintf(variable->value, variable->size, "%.*s", (int)length, value);
}

// A name with no slash is for the loader to search for.
static void anchor_library(char name[PATH_MAX])
{
    char path[PATH_MAX];
    if (strchr(name, '/') && realpath(name, path))
        memcpy(name, path, strlen(path) + 1);
}

void settings_load(void)
{
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        load_variable(&variables[i]);
    settings.loaded_ns = clock_read(CLOCK_MONOTONIC);
    anchor_library(settings.cupti);
    if (!getcwd(settings.directory, sizeof settings.directory))
        settings.directory[0] = '\0';
    Dl_info self;
    if (dladdr(&settings, &self) && realpath(self.dli_fname, settings.library))
        memcpy(settings.library_dir, settings.library,
               (size_t)(strrchr(settings.library, '/') - settings.library));
}

// Reads the field after a percent sign and moves *pattern to its last character.
static const char *field_value(const char **pattern, char *scratch, size_t size)
{
    const char *close = strchr(*pattern, '}');
    switch (**pattern) {
    case '%':
        return "%";
    case 'e':
        return program_invocation_short_name;
    case 'h':
        return gethostname(scratch, size) ? "" : scratch;
    case 'p':
        snprintf(scratch, size, "%d", (int)getpid());
        return scratch;
    case 'q':
        if ((*pattern)[1] != '{' || !close)
            return NULL;
        snprintf(scratch, size, "%.*s", (int)(close - *pattern - 2), *pattern + 2);
        *pattern = close;
        return secure_getenv(scratch) ? secure_getenv(scratch) : "";
    default:
        return NULL;
    }
}

const char *settings_expand(const char *pattern, char path[PATH_MAX])
{
    char expanded[PATH_MAX] = "", scratch[HOST_NAME_MAX + 200];
    size_t length = 0;
    for (; *pattern && length < PATH_MAX; pattern++) {
        const char literal[] = {*pattern, '\0'};
        const char *piece = literal;
        if (*pattern == '%') {
            pattern++;
            piece = field_value(&pattern, scratch, sizeof scratch);
        }
        if (!piece)
            return "a % must start %p, %h, %e, %q{VAR} or %%";
        length += (size_t)snprintf(expanded + length, PATH_MAX - length, "%s", piece);
    }
    bool relative = expanded[0] != '/';
    if (relative && !settings.directory[0])
        return "the working directory is gone";
    if (length >= PATH_MAX || snprintf(path, PATH_MAX, "%s%s%s", relative ? settings.directory : "",
                                       relative ? "/" : "", expanded) >= PATH_MAX)
        return "the path is too long";
    return NULL;
}

// Returns what follows the number and any space. Not strtod: the program's locale may have another
// decimal point.
static const char *parse_amount(const char *text, double *amount)
{
    char *end;
    double place = 1;
    *amount = (double)strtoll(text, &end, 10);
    if (*end == '.')
        for (end++; isdigit((unsigned char)*end); end++)
            *amount += (*end - '0') * (place /= 10);
    return end + strspn(end, " ");
}

bool settings_parse_time(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {
#include "trace/time_units.def"
    };
    double amount;
    const char *unit = parse_amount(text, &amount);
    for (size_t i = 0; unit != text && !strchr(text, '-') && i < sizeof units / sizeof *units; i++)
        if ((!strcasecmp(unit, units[i].name) || (!*unit && amount <= 0)) &&
            amount * units[i].ns < 0x1p62) {
            *ns = (uint64_t)(amount * units[i].ns);
            return true;
        }
    return false;
}

uint64_t settings_parse_size(const char *text)
{
    double size;
    const char *end = parse_amount(text, &size);
    static const char units[] = "KMGT";
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size *= (double)(UINT64_C(1) << (10 * (unit - units + 1)));
        end += 1 + (tolower((unsigned char)end[1]) == 'i');
    }
    end += tolower((unsigned char)*end) == 'b';
    return *end || strchr(text, '-') || size >= 0x1p62 ? 0 : (uint64_t)size;
}
