// Reads a trace that may be cut, damaged, hostile or still growing, one chunk at a time.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "trace/format.h"

struct trace_reader {
    struct trace_header header;
    uint64_t file_size;
    uint64_t offset;          // of the next chunk, for showing progress
    uint32_t thread;          // that the last record belongs to, or 0
    uint64_t unknown_records; // of kinds from a later release
    uint64_t damaged_places;
    bool cut; // the file ends before its recorded contents do
    char error[160];

    int fd;
    char *chunk;
    size_t chunk_size, position;
    struct trace_call whole_call;
};

// On failure `error` holds the cause, without the path, and there is nothing to close.
bool trace_reader_open(struct trace_reader *reader, const char *path);
// The next record of a known kind, valid until the next call; NULL at the end. It is as long as
// its structure, its text is terminated, and a stack holds `depth` addresses.
const struct trace_record *trace_reader_next(struct trace_reader *reader);
void trace_reader_close(struct trace_reader *reader);
