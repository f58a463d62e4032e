#include <cuda.h>
#include <dlfcn.h>

#include "analyzer/cli/installation.h"
#include "analyzer/cli/verbs.h"
#include "analyzer/output/escape.h"

enum health {
    HEALTH_OK,
    HEALTH_NOTE,
    HEALTH_LACK
};

enum {
    OLDEST_DRIVER = 12000
};

static const char *const health_names[] = {"ok", "note", "missing"};

static const struct variable {
    const char *name, *consequence;
    enum health health;
    bool names_tool;
} variables[] = {
    {"CUDA_INJECTION64_PATH", "gives CUDA to another tool, so no GPU work is recorded; unset it",
     HEALTH_LACK, true},
    {"NVTX_INJECTION64_PATH", "gives NVTX to another tool, so no range is recorded; unset it",
     HEALTH_NOTE, true},
    {"CUDA_LAUNCH_BLOCKING", "can make each launch wait for its kernel; unset it to see overlap",
     HEALTH_NOTE},
    {"CCTRACE_CURE", "changes how traced programs wait or allocate", HEALTH_NOTE},
};

// Returns whether tracing can do with this.
G_GNUC_PRINTF(3, 4)
static bool print_row(enum health health, const char *part, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *bytes = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = escape_text(bytes);
    printf("%-8s %-10s %s\n", health_names[health], part, text);
    return health != HEALTH_LACK;
}

static bool print_found(const char *part, const char *path, GError **error)
{
    print_row(path ? HEALTH_OK : HEALTH_LACK, part, "%s", path ? path : (*error)->message);
    g_clear_error(error);
    return path;
}

#define FIND(function) ((__typeof__(&(function)))dlsym(driver, #function))

static void print_gpu(void *driver, int ordinal)
{
    __typeof__(&cuDeviceGetName) get_name = FIND(cuDeviceGetName);
    CUdevice device;
    char name[256] = "unnamed";
    if (get_name && FIND(cuDeviceGet)(&device, ordinal) == CUDA_SUCCESS)
        get_name(name, sizeof name, device);
    print_row(HEALTH_OK, "GPU", "%d: %s", ordinal, name);
}

static bool examine_gpus(void *driver)
{
    int count = 0;
    CUresult result = FIND(cuInit)(0);
    if (result == CUDA_SUCCESS)
        result = FIND(cuDeviceGetCount)(&count);
    for (int i = 0; i < count; i++)
        print_gpu(driver, i);
    const char *visible = g_getenv("CUDA_VISIBLE_DEVICES");
    return count ||
           print_row(HEALTH_LACK, "GPU", "the driver offers none (CUDA error %d); check %s%s",
                     result, visible ? "CUDA_VISIBLE_DEVICES=" : "`nvidia-smi`",
                     visible ? visible : "");
}

static bool examine_driver(void)
{
    g_autoptr(GError) error = NULL;
    int version;
    void *driver = installation_driver(&version, &error);
    if (!driver)
        return print_found("driver", NULL, &error);
    bool recent = version >= OLDEST_DRIVER;
    print_row(recent ? HEALTH_OK : HEALTH_LACK, "driver", "for CUDA %d.%d%s", version / 1000,
              version % 1000 / 10, recent ? "" : "; install one for CUDA 12 or later");
    return examine_gpus(driver) && recent;
}

// Each is then removed, so that starting the driver here starts no other tool.
static bool examine_variables(void)
{
    bool healthy = true;
    for (const struct variable *v = variables; v < variables + G_N_ELEMENTS(variables); v++) {
        const char *value = v->names_tool ? installation_rival(v->name) : g_getenv(v->name);
        if (value && *value && !g_str_equal(value, "0"))
            healthy &= print_row(v->health, "variable", "%s=%s %s", v->name, value, v->consequence);
        g_unsetenv(v->name);
    }
    return healthy;
}

int verb_doctor(const struct request *request)
{
    (void)request;
    GError *error = NULL;
    g_autofree char *library = installation_library(&error);
    bool healthy = print_found("library", library, &error);
    g_autofree char *unwinder = installation_unwinder(library, &error);
    healthy &= print_found("libunwind", unwinder, &error);
    healthy &= examine_variables();
    g_autofree char *cupti = installation_cupti(library, &error);
    healthy &= print_found("CUPTI", cupti, &error);
    healthy &= examine_driver();
    puts(healthy ? "\nReady to trace."
                 : "\nTracing needs what is missing above. Reading traces does not.");
    return healthy ? STATUS_OK : STATUS_FAULTS_FOUND;
}
