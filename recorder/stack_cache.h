// Recognises a thread's hot stacks by comparing a few words in place, instead of unwinding.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "trace/format.h"

enum {
    STACK_CACHE_ENTRIES = 256,
    STACK_CACHE_WORDS = 2048,
    STACK_CACHE_GUESSES = 2
};

struct stack_word {
    const uint64_t *place;
    uint64_t value;
};

// The words that decide a walk, innermost first. Each match shows that the next can be read.
struct stack_proof {
    size_t count;
    struct stack_word words[3 * TRACE_MAX_FRAMES];
};

struct stack_entry {
    const void *base;
    uint32_t id;
    uint16_t sightings;
    uint16_t first_word, word_count;
    uint16_t followers[STACK_CACHE_GUESSES]; // the entries that came next, latest first
};

struct stack_cache {
    uint32_t generation; // of the loaded code
    uint16_t last, words_used;
    bool walks_are_slow;
    struct stack_entry entries[STACK_CACHE_ENTRIES];
    struct stack_word words[STACK_CACHE_WORDS];
};

// False if the word is not on the stack above `base`, with that value.
bool stack_proof_add(struct stack_proof *proof, const void *base, uintptr_t place, uint64_t value);

// The id of the stack above `base`, or 0 if it must be unwound.
uint32_t stack_cache_find(struct stack_cache *cache, const void *base);
// Notes an unwound stack. True if it has become hot enough to be worth a proof.
bool stack_cache_sight(struct stack_cache *cache, const void *base, uint32_t id, bool was_slow);
// Attaches a proof to the stack last sighted.
void stack_cache_learn(struct stack_cache *cache, const struct stack_proof *proof);
void stack_cache_clear(struct stack_cache *cache, uint32_t generation);
