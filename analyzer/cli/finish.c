// The library gives this verb 10 s, and adds a line of its own unless it ends with status 0.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/units.h"
#include "analyzer/cli/glance.h"
#include "analyzer/cli/installation.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/cli/traces.h"
#include "analyzer/cli/verbs.h"
#include "trace/reader.h"

enum {
    LARGEST_REPORTED_TRACE = 100 * 1000 * 1000
};

static void give_command(const char *reason, const char *path)
{
    g_autofree char *analyzer = installation_command(), *operand = shell_word(path);
    tell("%s, run: %s report %s", reason, analyzer, operand);
}

// Creates an empty file of a free name: "report.txt", else "report.1.txt". Another process may be
// doing the same. Returns NULL on failure.
static char *claim_name(const char *wanted)
{
    if (g_file_test(wanted, G_FILE_TEST_EXISTS) && !g_file_test(wanted, G_FILE_TEST_IS_REGULAR))
        return g_strdup(wanted);
    const char *name = strrchr(wanted, '/'), *dot = strrchr(name ? name : wanted, '.');
    int stem = (int)(dot ? (size_t)(dot - wanted) : strlen(wanted));
    for (unsigned clashes = 0;; clashes++) {
        g_autofree char *path =
            clashes ? g_strdup_printf("%.*s.%u%s", stem, wanted, clashes, wanted + stem)
                    : g_strdup(wanted);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
        if (fd >= 0) {
            close(fd);
            return g_steal_pointer(&path);
        }
        if (errno != EEXIST) {
            complain("%s: %s", path, g_strerror(errno));
            return NULL;
        }
    }
}

static bool write_report(const struct study *study, struct request request)
{
    g_autofree char *path = request.output ? claim_name(request.output) : NULL;
    request.output = path;
    if (path && study_write(study, &request, STDERR_FILENO))
        return true;
    if (path && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        unlink(path);
    request.output = NULL;
    return study_write(study, &request, STDERR_FILENO);
}

int verb_finish(const struct request *request)
{
    const char *path = request->operands[0];
    struct trace_reader reader;
    if (!trace_reader_open(&reader, path)) {
        complain("%s: %s", path, reader.error);
        return STATUS_ERROR;
    }
    uint64_t size = reader.file_size;
    trace_reader_close(&reader);
    if (glance_is_idle(path)) {
        g_autofree char *program = glance_fact(path, TRACE_FACT_PROGRAM, TRACE_FACT_COMMAND);
        tell("%s %s; its trace is %s", program ? program : "a process",
             glance_has_fact(path, TRACE_FACT_WINDOW_START) ? "gave CUDA no work in the window"
                                                            : "started CUDA but gave it no work",
             path);
        return STATUS_OK;
    }
    g_autofree char *rank =
        glance_has_other_ranks(path) ? glance_fact(path, TRACE_FACT_RANK, NULL) : NULL;
    g_autofree char *folder = g_path_get_dirname(path);

    bool is_huge = size > LARGEST_REPORTED_TRACE, sealed = true;
    g_autofree char *too_large = g_strdup_printf("the trace holds %s; for its report", BYTES(size));
    if (!g_strcmp0(rank, "0"))
        give_command("each rank leaves a trace; for one report on all of them", folder);
    else if (!rank && is_huge)
        give_command(too_large, path);

    g_autoptr(GPtrArray) paths = traces_find(request->operands, 1, &sealed);
    traces_seal(paths, request, &sealed);
    if (rank || is_huge)
        return STATUS_OK;
    AUTO_STUDY study = {0};
    return study_open_single(&study, request) && write_report(&study, *request) ? STATUS_OK
                                                                                : STATUS_ERROR;
}
