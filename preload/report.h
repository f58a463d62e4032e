// Runs the analyzer on the finished trace, unseen by the program.
#pragma once

void report_at_exit(const char *trace);
