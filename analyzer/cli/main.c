#include <errno.h>
#include <locale.h>
#include <signal.h>

#include "analyzer/cli/destination.h"
#include "analyzer/cli/terminal.h"
#include "analyzer/cli/verbs.h"

static void print_overview(FILE *out)
{
    fputs(
        "usage: cctrace VERB [OPTION...] [ARGUMENT...]\n"
        "Finds why a CUDA program's work did not overlap, at which line, and what a fix would gain.\n"
        "\nverbs:\n",
        out);
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (!verb->by_library)
            fprintf(out, "  %-9s %s\n", verb->name, verb->summary);
    fputs("\nexamples:\n"
          "  cctrace run -- ./app\n"
          "  LD_PRELOAD=libcctrace.so ./app    # the same, with no wrapper\n"
          "\nSee `cctrace VERB --help`, `cctrace --version` and cctrace(1).\n",
          out);
}

static void print_help(const struct verb *verb)
{
    printf("usage: cctrace %s%s%s%s\n%s\n", verb->name, verb->options ? " [OPTION...]" : "",
           verb->most ? " " : "", verb->operands, verb->summary);
    request_print_options(verb);
    printf("\nexamples:\n%s", verb->examples);
}

static const struct verb *find_verb(const char *name)
{
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (g_str_equal(verb->name, name))
            return verb;
    if (g_str_has_suffix(name, ".cct"))
        complain("%s is not a verb; try `cctrace report %s`", name, name);
    else
        complain("%s is not a verb; see `cctrace --help`", name);
    return NULL;
}

static int obey(const struct verb *verb, const struct request *request)
{
    if (request->given & TAKES(HELP)) {
        print_help(verb);
        return STATUS_OK;
    }
    return verb->by_library || destination_check(request) ? verb->run(request) : STATUS_ERROR;
}

static int run_verb(const struct verb *verb, int argc, char **argv)
{
    // A file size limit is then an error like any other. A program would inherit this.
    if (!verb->starts_program)
        signal(SIGXFSZ, SIG_IGN);
    struct request request;
    int status = request_parse(&request, verb, argc, argv) ? obey(verb, &request) : STATUS_ERROR;
    request_clear(&request);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 1) {
        print_overview(stderr);
        return STATUS_ERROR;
    }
    if (g_str_equal(argv[0], "--version")) {
        puts("cctrace " CCTRACE_VERSION);
        return STATUS_OK;
    }
    bool wants_help = g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, argv[0]);
    if (wants_help && argc == 1) {
        print_overview(stdout);
        return STATUS_OK;
    }
    const struct verb *verb = find_verb(argv[wants_help]);
    if (!verb)
        return STATUS_ERROR;
    if (!wants_help)
        return run_verb(verb, argc, argv);
    print_help(verb);
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    // Numbers keep their C form, which programs read.
    setlocale(LC_CTYPE, "");
    int status = dispatch(argc - 1, argv + 1);
    if (!fflush(stdout) && !ferror(stdout))
        return status;
    complain("standard output: %s", g_strerror(errno));
    return STATUS_ERROR;
}
