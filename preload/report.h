// Runs the analyzer on a finished trace, unseen by the program.
#pragma once

// Reads the environment, which another thread may not do while the program runs.
void report_prepare(void);
// After report_prepare, while the program runs on.
void report_on_window(const char *trace);
void report_at_exit(const char *trace);
