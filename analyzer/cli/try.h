// `cctrace run --try`: cures that need no rebuild and cannot change a correct program's results.
#pragma once

#include "analyzer/cli/request.h"

struct cure {
    const char *name, *description;
    const char *variable, *value; // NULL for those that the library applies
};

// Ends with a row that has no name.
extern const struct cure cures[];

// Sets a bit for each row named. False if the list names none, or something else.
bool try_parse_cures(const char *list, unsigned *chosen);
// Runs the program without the request's cures and with them. Returns the last wait status.
int try_cures(const struct request *request, const char *library);
