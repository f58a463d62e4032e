// cut_everywhere TRACE
// Shortens the file a byte at a time, and reports on each length. Prints a line of JSON for each:
// null if it was refused, else its calls, its operations, and whether it is fit to judge and cut.
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/output/output.h"

int main(int argc, char **argv)
{
    struct stat status;
    g_assert_true(argc == 2 && !stat(argv[1], &status));
    FILE *nowhere = fopen("/dev/null", "we");
    for (off_t size = status.st_size; size >= 0; size--) {
        g_assert_no_errno(truncate(argv[1], size));
        g_autoptr(GError) error = NULL;
        struct analysis *analysis = analysis_run(argv[1], &(struct analysis_options){0}, &error);
        if (!analysis) {
            g_assert_true(g_str_has_prefix(error->message, argv[1]));
            puts("null");
            continue;
        }
        const struct model *model = analysis_model(analysis);
        const struct report *report = analysis_report(analysis);
        output_formats[0].write(nowhere, report, analysis, &(struct output_options){0});
        printf("[%u, %u, %d, %d]\n", model->call_count, model->operation_count,
               report->fit_to_judge, model->cut);
        analysis_free(analysis);
    }
    return fclose(nowhere);
}
