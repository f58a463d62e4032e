// The library's path patterns and sizes.
#include "recorder/settings.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    char path[PATH_MAX];
    strcpy(settings.directory, "/job");
    if (!settings_expand(text, path)) {
        g_assert_cmpint(path[0], ==, '/');
        g_assert_true(strchr(text, '%') || g_str_has_suffix(path, text));
    }
    g_assert_cmpuint(settings_parse_size(text), <=, INT64_MAX);
    return 0;
}
