// Keyed indices, as a priority queue or to be sorted. Equal keys go by index, so that no result
// depends on the order of insertion.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct keyed {
    int64_t key;
    uint32_t index;
    uint32_t tag; // the user's
};

// Starts as all zero. items[0] is the least.
struct heap {
    struct keyed *items;
    size_t count, capacity;
};

void heap_push(struct heap *heap, struct keyed item);
struct keyed heap_pop(struct heap *heap);
void heap_clear(struct heap *heap);
void keyed_sort(struct keyed *items, size_t count);
// Reorders `values`. 0 if there are none.
int64_t median(int64_t *values, size_t count);

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
