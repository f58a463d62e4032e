// The records of a seal: what a trace's addresses meant, appended after the run.
// A seal counts only with its end record, and the last complete one supersedes the others.
#pragma once

#include "trace/format.h"

// TRACE_SEAL_STRING is a trace_string. Its ids count from 1 in each seal, and come before their
// use; one with id 0 is a warning for the user.

// TRACE_SEAL_BEGIN and TRACE_SEAL_END.
struct trace_seal_mark {
    struct trace_record head;
    uint32_t records; // between the two marks; 0 in the first
};

enum trace_seal_frame_flag {
    TRACE_FRAME_INLINED = 1 << 0, // into the frame of the next record
};

// One frame of a return address; one inside inlined code has several, innermost first.
struct trace_seal_frame {
    struct trace_record head;
    uint32_t generation; // of the module that held the address
    uint64_t address;
    uint64_t function_offset;
    uint32_t function, file, source; // seal strings
    uint32_t line;
    uint32_t flags;
    uint32_t clue; // a seal string: the function that code with no lines resembles
};
