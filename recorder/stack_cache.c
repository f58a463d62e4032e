#include "recorder/stack_cache.h"

#include <string.h>

#include "recorder/call_path.h"

// A proof costs as much as about a hundred quick walks, or a few slow ones.
enum {
    SIGHTINGS_TO_LEARN = 100,
    SIGHTINGS_PER_SLOW_WALK = 25
};

// Sanitizers would object to reading other functions' frames.
#define READS_FRAMES __attribute__((no_sanitize("address", "thread")))

READS_FRAMES bool stack_proof_add(struct stack_proof *proof, const void *base, uintptr_t place,
                                  uint64_t value)
{
    if (place < (uintptr_t)base || *(const uint64_t *)place != value)
        return false;
    proof->words[proof->count++] = (struct stack_word){(const uint64_t *)place, value};
    return true;
}

READS_FRAMES static bool holds(const struct stack_cache *cache, const struct stack_entry *entry,
                               const void *base)
{
    if (entry->base != base || !entry->word_count)
        return false;
    const struct stack_word *word = &cache->words[entry->first_word];
    for (const struct stack_word *end = word + entry->word_count; word < end; word++)
        if (*word->place != word->value)
            return false;
    return true;
}

static void move_on_to(struct stack_cache *cache, uint16_t slot)
{
    uint16_t *followers = cache->entries[cache->last].followers;
    if (followers[0] != slot) {
        memmove(followers + 1, followers, (STACK_CACHE_GUESSES - 1) * sizeof *followers);
        followers[0] = slot;
    }
    cache->last = slot;
}

uint32_t stack_cache_find(struct stack_cache *cache, const void *base)
{
    for (size_t i = 0; i < STACK_CACHE_GUESSES; i++) {
        uint16_t guess = cache->entries[cache->last].followers[i];
        if (holds(cache, &cache->entries[guess], base)) {
            cache->last = guess;
            return cache->entries[guess].id;
        }
    }
    // Trying them all would cost as much as a quick walk.
    for (uint16_t slot = 0; cache->walks_are_slow && slot < STACK_CACHE_ENTRIES; slot++)
        if (holds(cache, &cache->entries[slot], base)) {
            move_on_to(cache, slot);
            return cache->entries[slot].id;
        }
    return 0;
}

bool stack_cache_sight(struct stack_cache *cache, const void *base, uint32_t id, bool was_slow)
{
    move_on_to(cache, id % STACK_CACHE_ENTRIES);
    struct stack_entry *entry = &cache->entries[cache->last];
    if (entry->id != id || entry->base != base) {
        // A first walk is slow whatever later ones will be.
        *entry = (struct stack_entry){.base = base, .id = id, .sightings = 1};
        return false;
    }
    cache->walks_are_slow = was_slow;
    if (entry->sightings >= SIGHTINGS_TO_LEARN)
        return false;
    entry->sightings += was_slow ? SIGHTINGS_PER_SLOW_WALK : 1;
    return entry->sightings >= SIGHTINGS_TO_LEARN;
}

void stack_cache_learn(struct stack_cache *cache, const struct stack_proof *proof)
{
    // A full store stays as it is: starting again would pay for the same proofs over and over.
    if (cache->words_used + proof->count > STACK_CACHE_WORDS)
        return;
    struct stack_entry *entry = &cache->entries[cache->last];
    entry->first_word = cache->words_used;
    entry->word_count = (uint16_t)proof->count;
    memcpy(&cache->words[cache->words_used], proof->words, proof->count * sizeof *proof->words);
    cache->words_used += entry->word_count;
}

OFF_THE_CALL_PATH void stack_cache_clear(struct stack_cache *cache, uint32_t generation)
{
    memset(cache, 0, offsetof(struct stack_cache, words));
    cache->generation = generation;
}
