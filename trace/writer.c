#include "trace/writer.h"

#include <string.h>

// Chunks double up to this size, so that short traces stay small and long ones rarely stall.
enum {
    LARGEST_CHUNK = 256 << 10
};

static bool replace_chunk(struct trace_writer *writer, size_t size)
{
    size_t wanted = writer->chunk.size < LARGEST_CHUNK / 2 ? 2 * writer->chunk.size : LARGEST_CHUNK;
    size_t needed = sizeof(struct trace_chunk) + trace_padded(size);
    trace_extent_release(&writer->chunk);
    writer->used = 0;
    if (!trace_file_extend(writer->file, (uint32_t)(wanted > needed ? wanted : needed),
                           &writer->chunk))
        return false;
    struct trace_chunk *chunk = (struct trace_chunk *)writer->chunk.bytes;
    *chunk = (struct trace_chunk){TRACE_CHUNK_MAGIC, writer->chunk.size};
    if (!writer->chunk.mapped)
        trace_file_write_through(writer->file, &writer->chunk, chunk, sizeof *chunk);
    writer->used = sizeof *chunk;
    return true;
}

// The chunk of a closed file stays where it is, for trace_extent_detach.
bool trace_writer_next_chunk(struct trace_writer *writer, size_t size)
{
    struct trace_file *file = writer->file;
    file->changing++;
    bool replaced = !trace_file_is_closed(file) && replace_chunk(writer, size);
    file->changing--;
    return replaced;
}

void trace_writer_move(struct trace_writer *writer, struct trace_file *file)
{
    trace_extent_release(&writer->chunk);
    writer->used = 0;
    writer->file = file;
}

static bool write_parts(struct trace_writer *writer, enum trace_kind kind, const char *record,
                        size_t size, const char *text)
{
    const size_t head = sizeof(struct trace_record);
    size_t length = text ? strnlen(text, TRACE_MAX_TEXT) : 0;
    size_t total = text ? size + length + 1 : size;
    char *space = trace_writer_reserve(writer, total);
    if (!space)
        return false;
    memcpy(space + head, record + head, size - head);
    if (text)
        memcpy(space + size, text, length);
    trace_writer_commit(writer, kind, total);
    return true;
}

bool trace_write(struct trace_writer *writer, enum trace_kind kind, const void *record, size_t size)
{
    return write_parts(writer, kind, record, size, NULL);
}

bool trace_write_text(struct trace_writer *writer, enum trace_kind kind, const void *record,
                      size_t size, const char *text)
{
    return write_parts(writer, kind, record, size, text);
}
