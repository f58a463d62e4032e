// CUPTI's functions, resolved at run time so that one library serves CUPTI 12 and 13.
#pragma once

#include <cupti.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(X)               \
    X(Subscribe)                         \
    X(EnableCallback)                    \
    X(GetCallbackName)                   \
    X(GetContextId)                      \
    X(GetVersion)                        \
    X(GetResultString)                   \
    X(GetStreamIdEx)                     \
    X(SetThreadIdType)                   \
    X(ActivityEnable)                    \
    X(ActivityDisable)                   \
    X(ActivityEnableAndDump)             \
    X(ActivityRegisterCallbacks)         \
    X(ActivityRegisterTimestampCallback) \
    X(ActivitySetAttribute)              \
    X(ActivityFlushAll)                  \
    X(ActivityGetNextRecord)             \
    X(ActivityGetNumDroppedRecords)

// As cuptiGetVersion counts.
enum {
    CUPTI_12_4 = 22,
    CUPTI_12_8 = 26,
    CUPTI_12_9 = 27,
    CUPTI_13_0 = 130000,
    CUPTI_13_2 = 130200
};

// From 13.2, which is newer than the headers. A test holds both to the newest ones.
#define KIND_GREEN_CONTEXT 59
struct green_context_record {
    uint32_t kind, contextId, parentContextId, deviceId, numTpcs;
    uint16_t numMultiprocessors;
};

struct cupti_api {
#define X(name) __typeof__ (&cupti##name)(name);
    CUPTI_FUNCTIONS(X)
#undef X
    uint32_t version;
};

extern struct cupti_api cupti;

// Both record the problem in the trace when they return false.
bool cupti_resolve(void *library);
bool cupti_check(CUptiResult result, const char *what);
