// The path of a traced call is inlined into one function. This keeps rare work out of it.
#pragma once

#define OFF_THE_CALL_PATH __attribute__((noinline, cold))
