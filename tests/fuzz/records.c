// Mutates a trace a record at a time. Blind changes would mostly hit padding, or shift all that
// follows out of its frame.
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "trace/calls.h"
#include "trace/format.h"

static GPtrArray *find_records(uint8_t *data, size_t size)
{
    GPtrArray *records = g_ptr_array_new();
    for (size_t at = TRACE_BLOCK; at + sizeof(struct trace_chunk) <= size;) {
        struct trace_record *record = (void *)(data + at);
        if (((struct trace_chunk *)record)->magic == TRACE_CHUNK_MAGIC) {
            at += sizeof(struct trace_chunk);
        } else if (record->size && record->size % TRACE_RECORD_ALIGN == 0 &&
                   at + record->size <= size) {
            g_ptr_array_add(records, record);
            at += record->size;
        } else {
            at += TRACE_BLOCK - at % TRACE_BLOCK;
        }
    }
    return records;
}

static uint32_t below(GRand *random, size_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)limit);
}

static void mutate_record(GRand *random, const GPtrArray *records)
{
    static const uint32_t extremes[] = {0, 1, UINT16_MAX, INT32_MAX, 1U << 31, UINT32_MAX};
    struct trace_record *record = records->pdata[below(random, records->len)];
    const struct trace_record *other = records->pdata[below(random, records->len)];
    uint32_t *words = (void *)record;
    uint32_t word = 1 + below(random, MIN(record->size, other->size) / sizeof *words - 1);
    switch (below(random, 7)) {
    case 0:
        words[word] = extremes[below(random, G_N_ELEMENTS(extremes))];
        break;
    case 1:
        words[word] = ((const uint32_t *)other)[word];
        break;
    case 2:
        words[word] += (below(random, 3) - 1) << below(random, 28);
        break;
    case 3:
        if (record->kind == TRACE_CALL)
            ((struct trace_call *)record)->call = (uint16_t)below(random, CALL_LIMIT + 1);
        else
            record->kind = (uint16_t)(1 + below(random, TRACE_KIND_LIMIT));
        break;
    case 4:
        record->kind = other->kind;
        memmove(record + 1, other + 1, MIN(record->size, other->size) - sizeof *record);
        break;
    default:
        LLVMFuzzerMutate((uint8_t *)(record + 1), record->size - sizeof *record,
                         record->size - sizeof *record);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) records = find_records(data, size);
    uint32_t choice = below(random, 32);
    if (!records->len || choice == 0)
        return LLVMFuzzerMutate(data, size, most);
    if (choice == 1)
        LLVMFuzzerMutate(data, sizeof(struct trace_header), sizeof(struct trace_header));
    // A run takes milliseconds, so each tries several changes.
    for (uint32_t i = 0; i < choice; i++)
        mutate_record(random, records);
    return size;
}
