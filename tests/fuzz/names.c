// The shortening of kernels' and functions' names.
#include "analyzer/symbols/symbols.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *symbol = g_strndup(size ? (const char *)data : "", size);
    g_autofree char *kernel = symbols_kernel_name(symbol);
    g_autofree char *function = symbols_function_name(symbol);
    g_assert_nonnull(kernel);
    g_free(symbols_bare_name(function));
    g_free(symbols_bare_name(symbol));
    return 0;
}
