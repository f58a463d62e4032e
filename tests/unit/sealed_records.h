// Feeds records to `symbols` as a reader would, so that tests need no binaries.
#pragma once

#include "analyzer/symbols/symbols.h"
#include "trace/seal.h"

static inline void feed(struct symbols *symbols, enum trace_kind kind, const void *record,
                        size_t size, const void *tail, size_t tail_size)
{
    struct trace_record *whole = g_malloc0(size + tail_size + 1);
    memcpy(whole, record, size);
    if (tail_size)
        memcpy((char *)whole + size, tail, tail_size);
    whole->kind = kind;
    symbols_add_record(symbols, whole);
    g_free(whole);
}

static inline void feed_module(struct symbols *symbols, uint32_t generation, uint64_t start,
                               uint64_t end, const char *path)
{
    struct trace_module module = {
        .generation = generation, .bias = start, .start = start, .end = end};
    feed(symbols, TRACE_MODULE, &module, sizeof module, path, strlen(path));
}

static inline void feed_stack(struct symbols *symbols, uint32_t id, uint32_t generation,
                              const uint64_t *addresses, uint32_t depth)
{
    struct trace_stack stack = {.id = id, .generation = generation, .depth = depth};
    feed(symbols, TRACE_STACK, &stack, sizeof stack, addresses, depth * sizeof *addresses);
}

static inline void feed_mark(struct symbols *symbols, enum trace_kind kind, uint32_t records)
{
    struct trace_seal_mark mark = {.records = records};
    feed(symbols, kind, &mark, sizeof mark, NULL, 0);
}

static inline void feed_string(struct symbols *symbols, uint32_t id, const char *text)
{
    struct trace_string string = {.id = id};
    feed(symbols, TRACE_SEAL_STRING, &string, sizeof string, text, strlen(text));
}

static inline void feed_frame(struct symbols *symbols, struct trace_seal_frame frame)
{
    feed(symbols, TRACE_SEAL_FRAME, &frame, sizeof frame, NULL, 0);
}
