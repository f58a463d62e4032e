// Appends records to a chunk of its own. One thread at a time may use a writer.
#pragma once

#include "trace/file.h"

struct trace_writer {
    struct trace_file *_Atomic file;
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

// Leaves its chunk, and writes to another file from now on.
void trace_writer_move(struct trace_writer *writer, struct trace_file *file);

// Returns zeroed space to fill, except for its head, and commit; or NULL, and counts the loss.
static inline void *trace_writer_reserve(struct trace_writer *writer, size_t size)
{
    bool stopped = atomic_load_explicit(&writer->file->error, memory_order_relaxed);
    if (!stopped && (trace_writer_has_room(writer, size) || trace_writer_next_chunk(writer, size)))
        return writer->chunk.bytes + writer->used;
    trace_file_count_loss(writer->file);
    return NULL;
}

// Call after changing a committed record in the current chunk.
static inline void trace_writer_update(struct trace_writer *writer,
                                       const struct trace_record *record)
{
    if (!writer->chunk.mapped)
        trace_file_write_through(writer->file, &writer->chunk, record, record->size);
}

static inline void trace_writer_commit(struct trace_writer *writer, enum trace_kind kind,
                                       size_t size)
{
    struct trace_record *record = (struct trace_record *)(writer->chunk.bytes + writer->used);
    record->size = (uint16_t)trace_padded(size);
    // The kind goes last: a process killed before this store leaves no half-written record.
    __atomic_store_n(&record->kind, (uint16_t)kind, __ATOMIC_RELEASE);
    writer->used += record->size;
    trace_writer_update(writer, record);
}

// Copy a finished record, whose head is ignored. The second adds any text, cut to TRACE_MAX_TEXT.
bool trace_write(struct trace_writer *writer, enum trace_kind kind, const void *record,
                 size_t size);
bool trace_write_text(struct trace_writer *writer, enum trace_kind kind, const void *record,
                      size_t size, const char *text);
