#include "analyzer/cli/verbs.h"

#define MANY G_MAXINT
#define ANALYSIS (TAKES(RANGE) | TAKES(FROM) | TAKES(TO) | TAKES(DEBUG_DIR) | TAKES(OUTPUT))
#define REPORT \
    (ANALYSIS | TAKES(FORMAT) | TAKES(STACKS) | TAKES(ALL) | TAKES(SOURCE_ROOT) | TAKES(SUPPRESS))
#define QUERY (ANALYSIS | TAKES(PLAIN_FORMAT))

const struct verb verbs[] = {
    {"run", "[--] PROGRAM [ARGUMENT...]",
     "Trace a program and its children, and report even if it crashes.", verb_run, 1, MANY,
     REPORT | TAKES(CAPTURE) | TAKES(DELAY) | TAKES(DURATION) | TAKES(SAMPLING) |
         TAKES(NO_PRELOAD) | TAKES(TRY),
     "  cctrace run -- ./app input.dat\n"
     "  cctrace run --delay 5min --duration 10s -- ./server\n"
     "  cctrace run --capture manual -- ./server    # then see `cctrace start`\n"
     "  cctrace run --try blocking-sync,keep-pool -- ./app\n",
     .starts_program = true},
    {"start", "PID", "Begin to record a process that runs with CCTRACE_CAPTURE=manual.", verb_start,
     1, 1, 0, "  cctrace start 4121\n"},
    {"stop", "PID", "Stop recording it and report; the process goes on.", verb_stop, 1, 1, REPORT,
     "  cctrace stop 4121\n"
     "  cctrace stop --format html -o report.html 4121\n"},
    {"report", "TRACE|DIR...", "Say why work did not overlap, and what each fix would save.",
     verb_report, 1, MANY, REPORT,
     "  cctrace report app.cct\n"
     "  cctrace report --from 10s --to 12s server.cct\n"
     "  cctrace report --format html -o report.html app.cct\n"
     "  cctrace report traces/    # one report on all the ranks of a job\n"},
    {"summary", "TRACE", "List the calls, kernels, copies and streams of a trace.", verb_summary, 1,
     1, QUERY, "  cctrace summary --range step app.cct\n"},
    {"why", "TRACE PATTERN", "Show the chain of reasons that a kernel started no earlier.",
     verb_why, 2, 2, QUERY | TAKES(NUMBER),
     "  cctrace why app.cct reduce\n"
     "  cctrace why --number 3 app.cct 'scan*float'\n"},
    {"diff", "BEFORE AFTER", "Compare two runs: findings, and measured against predicted gain.",
     verb_diff, 2, 2, QUERY | TAKES(SUPPRESS),
     "  cctrace diff before.cct after.cct\n"
     "  cctrace diff --range step old-traces/ new-traces/\n"},
    {"check", "TRACE|DIR...",
     "Gate a CI job: exit 0 if clean, 1 for warnings, 2 if it cannot tell.", verb_check, 1, MANY,
     REPORT | TAKES(MAX_LOSS) | TAKES(MAX_LOOP_LOSS) | TAKES(MIN_BUSY),
     "  cctrace check app.cct\n"
     "  cctrace check --max-loss 5 --suppress intended.ini traces/\n"
     "  cctrace check --min-busy 80 app.cct\n"
     "  cctrace check --format sarif -o cctrace.sarif app.cct\n"},
    {"explain", "[CAUSE]", "Describe a cause and its fix, or list the causes.", verb_explain, 0, 1,
     0, "  cctrace explain pageable-copy\n"},
    {"seal", "TRACE|DIR...", "Store source lines in a trace, so that it can be read anywhere.",
     verb_seal, 1, MANY, TAKES(DEBUG_DIR),
     "  cctrace seal crashed.cct\n"
     "  cctrace seal --debug-dir build/debug traces/\n"},
    {"doctor", "", "Say what this machine has for tracing, and how to get what it lacks.",
     verb_doctor, 0, 0, 0, "  cctrace doctor\n"},
    {"finish", "TRACE", "Seal and report; libcctrace.so runs this as a program exits.", verb_finish,
     1, 1, TAKES(OUTPUT), "  cctrace finish app.cct\n", .by_library = true},
    {0},
};
