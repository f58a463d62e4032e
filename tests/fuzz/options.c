// The options that take a time or a number.
#include <getopt.h>

#include "analyzer/cli/verbs.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct verb verb = {"fuzz", .options = TAKES(FROM) | TAKES(TO) | TAKES(MAX_LOSS) |
                                                        TAKES(NUMBER) | TAKES(TRY)};
    static char *const options[] = {"--from", "--to", "--max-loss", "--number", "--try"};
    g_autofree char *value = g_strndup(size ? (const char *)data : "", size);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        struct request request;
        optind = 0;
        if (request_parse(&request, &verb, 3, (char *[]){"fuzz", options[i], value, NULL})) {
            g_assert_cmpint(request.scope.from, >=, 0);
            g_assert_cmpint(request.scope.to, >=, 0);
            g_assert_true(request.max_loss >= 0 && request.max_loss <= 100);
        }
        request_clear(&request);
    }
    return 0;
}
