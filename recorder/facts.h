// Records what is true of the whole run.
#pragma once

__attribute__((format(printf, 2, 3))) void facts_record(const char *key, const char *format, ...);
void facts_record_process(void);
// Scripts set CUDA's variables themselves, so this waits until CUDA starts.
void facts_record_cuda_variables(void);
// Repeats all those in a new window's trace.
void facts_record_kept(void);
// The time now, for this trace alone.
void facts_record_moment(const char *key);
