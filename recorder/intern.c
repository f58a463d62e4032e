#include "recorder/intern.h"

#include <string.h>
#include <sys/mman.h>

#include "recorder/thread.h"

enum {
    MOST_PROBES = 32
};
// A slot's top bits.
#define TAKEN (UINT64_C(1) << 63)
#define WRITTEN (UINT64_C(1) << 62)

static _Atomic uint64_t *hashes; // an id is its slot plus one
static atomic_uint last_unshared_id;

bool intern_start(void)
{
    hashes = mmap(NULL, INTERN_SLOTS * sizeof *hashes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    last_unshared_id = INTERN_SLOTS;
    return hashes != MAP_FAILED;
}

void intern_forget(void)
{
    for (size_t i = 0; i < INTERN_SLOTS; i++)
        if (atomic_load_explicit(&hashes[i], memory_order_relaxed))
            hashes[i] = 0;
}

static uint64_t mix(uint64_t value)
{
    value = (value ^ (value >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 29);
}

static uint64_t hash_bytes(const char *bytes, size_t size, uint64_t salt)
{
    uint64_t hash = mix(mix(salt) + size), word = 0;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash + word);
    }
    word = 0;
    memcpy(&word, bytes, size);
    return (mix(mix(hash + word)) | TAKEN) & ~WRITTEN;
}

uint32_t intern(const void *bytes, size_t size, uint64_t salt)
{
    uint64_t hash = hash_bytes(bytes, size, salt);
    for (uint32_t probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t slot = (uint32_t)(hash + probe) % INTERN_SLOTS;
        uint64_t found = atomic_load_explicit(&hashes[slot], memory_order_relaxed);
        bool is_new = !found && atomic_compare_exchange_strong(&hashes[slot], &found, hash);
        if (is_new || (found & ~WRITTEN) == hash)
            return slot + 1;
    }
    // A crowded table costs file space, never correctness.
    return ++last_unshared_id;
}

bool intern_is_written(uint32_t id)
{
    return id <= INTERN_SLOTS && (hashes[id - 1] & WRITTEN);
}

void intern_mark_written(uint32_t id)
{
    if (id <= INTERN_SLOTS)
        hashes[id - 1] |= WRITTEN;
}

uint32_t intern_string(const char *text)
{
    if (!text)
        return 0;
    struct trace_string string = {.id = intern(text, strlen(text), TRACE_STRING)};
    if (!intern_is_written(string.id)) {
        thread_record(TRACE_STRING, &string, sizeof string, text);
        intern_mark_written(string.id);
    }
    return string.id;
}
