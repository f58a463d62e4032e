#include "analyzer/cli/traces.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/units.h"
#include "analyzer/cli/destination.h"
#include "analyzer/cli/glance.h"
#include "analyzer/cli/imports.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/findings/merge.h"
#include "analyzer/findings/suppress.h"
#include "analyzer/nsys/file.h"

// Takes the path. A missing file is kept, for the reader to refuse.
static void add_once(GPtrArray *paths, GHashTable *seen, char *path)
{
    struct stat file;
    if (stat(path, &file) ||
        g_hash_table_add(
            seen, g_strdup_printf("%ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino)))
        g_ptr_array_add(paths, path);
    else
        g_free(path);
}

// macOS leaves a "._" file beside each one that it copies.
static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

// Only the first kind that the folder holds counts: an export usually lies beside its report.
static bool add_folder(GPtrArray *paths, GHashTable *seen, const char *folder)
{
    static const char *const suffixes[] = {".cct", ".sqlite", ".nsys-rep", NULL};
    struct dirent **entries;
    int count = scandir(folder, &entries, is_shown, versionsort);
    if (count < 0)
        return complain("%s: %s", folder, g_strerror(errno));
    bool found = false;
    for (const char *const *suffix = suffixes; *suffix && !found; suffix++)
        for (int i = 0; i < count; i++)
            if (g_str_has_suffix(entries[i]->d_name, *suffix)) {
                add_once(paths, seen, g_build_filename(folder, entries[i]->d_name, NULL));
                found = true;
            }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return found || complain("%s: the folder holds no trace (*.cct)", folder);
}

GPtrArray *traces_find(char *const *operands, int count, bool *complete)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int i = 0; i < count; i++)
        if (g_file_test(operands[i], G_FILE_TEST_IS_DIR))
            *complete &= add_folder(paths, seen, operands[i]);
        else
            add_once(paths, seen, g_strdup(operands[i]));
    return paths;
}

static struct symbols_options symbols_options(const struct request *request)
{
    return (struct symbols_options){.debug_dirs = (const char *const *)request->debug_dirs->pdata};
}

// It is read all the same, so that a damaged one is not passed.
static bool needs_no_seal(const char *nsys_file)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(nsys_file));
    AUTO_IMPORTS imports = {0};
    bool is_whole = true;
    imports_expand(&imports, paths, &is_whole);
    if (is_whole)
        tell("%s: a file of Nsight Systems names its own functions, and needs no seal", nsys_file);
    return is_whole;
}

void traces_seal(const GPtrArray *paths, const struct request *request, bool *complete)
{
    struct symbols_options options = symbols_options(request);
    progress_begin();
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(GError) error = NULL;
        progress_show("sealing", (double)i / paths->len);
        if (nsys_file_kind(paths->pdata[i]))
            *complete &= needs_no_seal(paths->pdata[i]);
        else
            *complete &= symbols_seal(paths->pdata[i], &options, &error) || complain_of(error);
    }
    progress_clear();
}

// A launcher's own trace would count as a process, and lacks the ranges of the others.
static void drop_idle(GPtrArray *paths)
{
    for (guint i = paths->len; paths->len > 1 && i--;)
        if (glance_is_idle(paths->pdata[i]))
            g_ptr_array_remove_index(paths, i);
}

static bool shows_a_job(const GPtrArray *paths)
{
    for (guint i = 0; i < paths->len; i++)
        if (glance_has_other_ranks(paths->pdata[i]))
            return true;
    return false;
}

static struct analysis *analyse(const char *path, const struct imports *imports,
                                const struct request *request, bool alone, bool beside_ranks)
{
    struct analysis_options options = {
        .model = {request->scope, symbols_options(request), alone ? progress_show : NULL,
                  beside_ranks, imports_name(imports, path)},
        .listing = {suppressions_match, request->suppressions, request->given & TAKES(ALL)}};
    g_autoptr(GError) error = NULL;
    struct analysis *analysis = analysis_run(path, &options, &error);
    if (!analysis)
        complain_of(error);
    return analysis;
}

static void study_one(struct study *study, const struct request *request,
                      const struct imports *imports, const char *path)
{
    study->analysis = analyse(path, imports, request, true, false);
    if (!study->analysis)
        return;
    study->report = analysis_report(study->analysis);
    g_ptr_array_add(study->processes, (void *)study->report);
}

static void study_many(struct study *study, const struct request *request,
                       const struct imports *imports, const GPtrArray *paths)
{
    g_ptr_array_set_free_func(study->processes, (GDestroyNotify)report_free);
    bool beside_ranks = shows_a_job(paths);
    for (guint i = 0; i < paths->len; i++) {
        progress_show("analysing the traces", (double)i / paths->len);
        struct analysis *analysis = analyse(paths->pdata[i], imports, request, false, beside_ranks);
        if (analysis)
            g_ptr_array_add(study->processes, analysis_into_report(analysis));
    }
    if (!study->processes->len)
        return;
    struct report *merged = merge_reports(study->processes);
    study->report = study->merged = merged;
    guint left_out = paths->len - study->processes->len;
    if (!left_out)
        return;
    merged->fit_to_judge = false;
    g_ptr_array_add(merged->caveats,
                    (char *)report_format(merged, "%s of the %s traces could not be analysed.",
                                          COUNT(left_out), COUNT(paths->len)));
}

bool study_open(struct study *study, const struct request *request, char *const *operands,
                int count)
{
    *study = (struct study){.processes = g_ptr_array_new(), .complete = true};
    g_autoptr(GPtrArray) paths = traces_find(operands, count, &study->complete);
    AUTO_IMPORTS imports = {0};
    imports_expand(&imports, paths, &study->complete);
    drop_idle(paths);
    if (paths->len > 1 && request->format->needs_analysis)
        return complain("--format %s shows one trace, and there are %u; name one, such as %s",
                        request->format->name, paths->len, imports_name(&imports, paths->pdata[0]));
    progress_begin();
    if (paths->len == 1)
        study_one(study, request, &imports, paths->pdata[0]);
    else
        study_many(study, request, &imports, paths);
    progress_clear();
    study->complete &= study->processes->len == paths->len;
    return study->report;
}

bool study_open_single(struct study *study, const struct request *request)
{
    *study = (struct study){.processes = g_ptr_array_new(), .complete = true};
    g_autoptr(GPtrArray) paths = traces_find(request->operands, 1, &study->complete);
    AUTO_IMPORTS imports = {0};
    imports_expand(&imports, paths, &study->complete);
    drop_idle(paths);
    if (paths->len > 1)
        return complain("%s: the %s holds %u traces; name one, such as %s", request->operands[0],
                        nsys_file_kind(request->operands[0]) ? "file" : "folder", paths->len,
                        imports_name(&imports, paths->pdata[0]));
    progress_begin();
    if (paths->len)
        study_one(study, request, &imports, paths->pdata[0]);
    return study->report;
}

bool study_write(const struct study *study, const struct request *request, int fd)
{
    struct destination destination;
    if (!destination_open(&destination, request, fd))
        return false;
    request->format->write(destination.out, study->report, study->analysis, &destination.options);
    return destination_close(&destination);
}

void study_keep_only_reports(struct study *study)
{
    if (!study->analysis)
        return;
    study->report = study->processes->pdata[0] =
        analysis_into_report(g_steal_pointer(&study->analysis));
    g_ptr_array_set_free_func(study->processes, (GDestroyNotify)report_free);
}

void study_clear(struct study *study)
{
    if (study->analysis)
        analysis_free(study->analysis);
    report_free(study->merged);
    if (study->processes)
        g_ptr_array_unref(study->processes);
}

void traces_report(const GPtrArray *paths, const struct request *request)
{
    AUTO_STUDY study = {0};
    if (study_open(&study, request, (char **)paths->pdata, (int)paths->len) &&
        study_write(&study, request, STDERR_FILENO))
        tell_unused_suppressions(request);
}

void tell_unused_suppressions(const struct request *request)
{
    g_autoptr(GPtrArray) unused = suppressions_unused(request->suppressions);
    for (guint i = 0; i < unused->len; i++)
        tell("%s", (char *)unused->pdata[i]);
}
