// What the environment asks of the library, read once before the program can change it.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SETTINGS_DEFAULT_OUTPUT "cctrace.%e.%h.%p.cct"

struct settings {
    char directory[PATH_MAX]; // the working directory at load
    char library[PATH_MAX];   // this library's real path
    char library_dir[PATH_MAX];
    char output[PATH_MAX], report[PATH_MAX], index[PATH_MAX], cupti[PATH_MAX];
    char max_size[64], capture[64], observe[64], sampling[64], graphs[64], delay[64], duration[64];
    uint64_t loaded_ns; // by CLOCK_MONOTONIC
};

extern struct settings settings;

void settings_load(void);
// Makes an absolute path from a pattern with %p, %h, %e, %q{VAR} and %%. Returns NULL, or the
// fault.
const char *settings_expand(const char *pattern, char path[PATH_MAX]);
// Parses sizes such as 4096, 500M and "2 GiB". Returns 0 for anything else.
uint64_t settings_parse_size(const char *text);
// Parses times such as 200ms, 1.5s and 2min. False for anything else.
bool settings_parse_time(const char *text, uint64_t *ns);
