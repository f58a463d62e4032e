// A command line, parsed. Each verb reads the fields of the options that it takes.
#pragma once

#include "analyzer/output/output.h"

enum option_id {
    OPTION_FORMAT,
    OPTION_PLAIN_FORMAT,
    OPTION_OUTPUT,
    OPTION_RANGE,
    OPTION_FROM,
    OPTION_TO,
    OPTION_DEBUG_DIR,
    OPTION_STACKS,
    OPTION_ALL,
    OPTION_SOURCE_ROOT,
    OPTION_SUPPRESS,
    OPTION_MAX_LOSS,
    OPTION_MAX_LOOP_LOSS,
    OPTION_MIN_BUSY,
    OPTION_NUMBER,
    OPTION_CAPTURE,
    OPTION_DELAY,
    OPTION_DURATION,
    OPTION_SAMPLING,
    OPTION_NO_PRELOAD,
    OPTION_TRY,
    OPTION_HELP,
    OPTION_LIMIT
};
#define TAKES(name) (1U << OPTION_##name)

struct request {
    const struct verb *verb;
    unsigned given; // TAKES() of each option that was given
    char **operands;
    int operand_count;

    const struct output_format *format;
    bool json; // for the verbs that have only text and JSON
    const char *output, *source_root, *capture, *sampling;
    struct scope scope;
    int64_t delay, duration;
    GPtrArray *debug_dirs; // ends with NULL
    struct suppressions *suppressions;
    double max_loss, max_loop_loss, min_busy; // percent
    guint64 number;
    unsigned cures; // a bit for each row of `cures`
};

struct verb {
    const char *name, *operands, *summary;
    int (*run)(const struct request *request); // returns the exit status
    int fewest, most;                          // operands
    unsigned options;                          // TAKES() of each
    const char *examples;
    bool starts_program;
    bool by_library; // not listed, and goes on when its output cannot be written
};

// `argv` starts with the verb's name. Complains of a mistake. The request must be cleared even so.
bool request_parse(struct request *request, const struct verb *verb, int argc, char **argv);
void request_clear(struct request *request);
void request_print_options(const struct verb *verb);
