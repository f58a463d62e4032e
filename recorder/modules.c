#include "recorder/modules.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder/call_path.h"
#include "recorder/intern.h"
#include "recorder/loaded.h"
#include "recorder/settings.h"
#include "recorder/thread.h"
#include "recorder/unwind.h"

enum {
    MOST_WATCHED = 1024
};

_Atomic uint32_t modules_generation;
static _Atomic unsigned long long unloads_seen;
// The identities of this generation's recorded modules. They change only inside dl_iterate_phdr,
// whose lock orders the changes.
static _Atomic uint32_t watched[MOST_WATCHED];
static atomic_size_t watched_count;

struct addresses {
    const uint64_t *values;
    size_t count;
};

static struct trace_module describe(const struct dl_phdr_info *info)
{
    struct trace_module module = loaded_describe(info);
    module.generation = modules_generation;
    return module;
}

static uint32_t identify(const struct dl_phdr_info *info, const struct trace_module *module)
{
    uint64_t name = intern(info->dlpi_name, strlen(info->dlpi_name), TRACE_MODULE);
    return intern(module, sizeof *module, name << 8 | TRACE_MODULE);
}

static bool is_watched(uint32_t identity)
{
    for (size_t i = 0; i < watched_count; i++)
        if (watched[i] == identity)
            return true;
    return false;
}

static void write_module(const struct dl_phdr_info *info, const struct trace_module *module)
{
    const char *name = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
    char path[PATH_MAX], at_load[2 * PATH_MAX];
    snprintf(at_load, sizeof at_load, "%s/%s", settings.directory, name);
    bool found = realpath(name, path) || (*name != '/' && realpath(at_load, path));
    thread_record(TRACE_MODULE, module, sizeof *module, found ? path : name);
}

static int record_if_used(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    const struct addresses *addresses = data;
    struct trace_module module = describe(info);
    size_t i = 0;
    while (i < addresses->count &&
           (addresses->values[i] <= module.start || addresses->values[i] > module.end))
        i++;
    uint32_t identity = i < addresses->count ? identify(info, &module) : 0;
    if (!identity || is_watched(identity))
        return 0;
    if (watched_count < MOST_WATCHED) {
        watched[watched_count] = identity;
        watched_count++;
    }
    write_module(info, &module);
    return 0;
}

void modules_record(const uint64_t *addresses, size_t count)
{
    dl_iterate_phdr(record_if_used, &(struct addresses){addresses, count});
}

static int count_if_watched(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct trace_module module = describe(info);
    *(size_t *)data += is_watched(identify(info, &module));
    return 0;
}

// Runs for the first module only. The loader's lock is recursive, and is held throughout.
static int check_counter(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    (void)data;
    if (info->dlpi_subs == unloads_seen)
        return 1;
    unloads_seen = info->dlpi_subs;
    size_t still_loaded = 0;
    dl_iterate_phdr(count_if_watched, &still_loaded);
    if (still_loaded < watched_count || watched_count == MOST_WATCHED) {
        watched_count = 0;
        modules_generation++;
        unwind_forget_code();
    }
    return 1;
}

OFF_THE_CALL_PATH void modules_check_for_unloads(void)
{
    dl_iterate_phdr(check_counter, NULL);
}

void modules_forget(void)
{
    watched_count = 0;
    modules_generation++;
}
