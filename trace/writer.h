// Appends records to a chunk of its own. One thread at a time may use a writer.
#pragma once

#include "trace/file.h"

struct trace_writer {
    struct trace_file *file;
    struct trace_extent chunk;
    uint32_t used;
};

static inline size_t trace_padded(size_t size)
{
    return (size + TRACE_RECORD_ALIGN - 1) & ~(size_t)(TRACE_RECORD_ALIGN - 1);
}

static inline bool trace_writer_has_room(const struct trace_writer *writer, size_t size)
{
    return writer->used + trace_padded(size) <= writer->chunk.size;
}

// Moves to a fresh chunk with room for `size` bytes, which ends the life of earlier records'
// memory.
bool trace_writer_next_chunk(struct trace_writer *writer, size_t size);
// Returns zeroed space to fill, except for its head, and commit; or NULL, and counts the loss.
void *trace_writer_reserve(struct trace_writer *writer, size_t size);
void trace_writer_commit(struct trace_writer *writer, enum trace_kind kind, size_t size);
// Call after changing a committed record in the current chunk.
void trace_writer_update(struct trace_writer *writer, const struct trace_record *record);

// Copy a finished record, whose head is ignored. The second adds any text, cut to TRACE_MAX_TEXT.
bool trace_write(struct trace_writer *writer, enum trace_kind kind, const void *record,
                 size_t size);
bool trace_write_text(struct trace_writer *writer, enum trace_kind kind, const void *record,
                      size_t size, const char *text);
