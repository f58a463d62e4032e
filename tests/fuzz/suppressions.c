// Suppression files, and matching a finding against them.
#include "analyzer/findings/suppress.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    const char *path = fuzz_file(data, size);
    struct suppressions *suppressions = suppressions_new();
    g_autoptr(GError) error = NULL;
    if (!suppressions_load(suppressions, path, &error))
        g_assert_true(g_str_has_prefix(error->message, path));

    struct report *report = report_new();
    struct finding *finding = report_add_finding(report);
    finding->site = (struct place){"", "/src/io/checkpoint.cu", "io::save_all", "/bin/app\xff"};
    g_array_append_val(finding->stack, finding->site);
    suppressions_match(finding, suppressions);
    g_ptr_array_unref(suppressions_unused(suppressions));
    report_free(report);
    suppressions_free(suppressions);
    return 0;
}
