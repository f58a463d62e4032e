// Phrases that several formats share, not yet escaped. The caller frees each.
#pragma once

#include "analyzer/findings/report.h"

const char *severity_name(enum severity severity);
// Whether there is anything to do about it; a full GPU is only a fact.
bool finding_calls_for_action(const struct finding *finding);

char *phrase_subject(const struct report *report);  // "./pipeline (pid 4121) on NVIDIA H200"
char *phrase_activity(const struct report *report); // "129 ms of GPU work on 4 streams, ..."
char *phrase_outlook(const struct report *report);  // "1 fix would take it from 129 ms to ..."
char *phrase_step(const struct report *report,
                  const struct plan_step *step); // "about 32 ms (4.0x)"
char *phrase_ids(const GArray *ids);             // "1, 2 and 4"

// Each of these is NULL where there is nothing to say.
char *phrase_saving(const struct report *report,
                    const struct finding *finding); // "saves 97 ms (75%)"
char *phrase_range(const struct finding *finding);  // a sentence, if the range is wide
char *phrase_spread(const struct report *report, const struct finding *finding); // across a job
// "through thrust::reduce, in NVTX range ..."
char *phrase_context(const struct report *report, const struct finding *finding);

char *phrase_fix(const struct finding *finding); // with whether it needs a rebuild
char *phrase_trial(const struct report *report, const char *cures); // the command that tries them
// The finding's evidence, range, spread, fix and assumption as one paragraph.
char *phrase_explanation(const struct report *report, const struct finding *finding);
