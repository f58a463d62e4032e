#include "trace/calls.h"

const struct call_type call_types[CALL_LIMIT] = {
    [CALL_NONE] = {"an unknown call", ROLE_UNKNOWN, 0},
#define CALL(id, name, role, traits) [id] = {#name, role, traits},
#include "trace/calls.def"
#undef CALL
};
