#include "analyzer/model/heap.h"

#include <glib.h>
#include <stdlib.h>

static bool precedes(const struct keyed *a, const struct keyed *b)
{
    return a->key < b->key || (a->key == b->key && a->index < b->index);
}

void heap_push(struct heap *heap, struct keyed item)
{
    if (heap->count == heap->capacity) {
        heap->capacity = MAX(16, 2 * heap->capacity);
        heap->items = g_renew(struct keyed, heap->items, heap->capacity);
    }
    size_t at = heap->count++;
    for (; at && precedes(&item, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

struct keyed heap_pop(struct heap *heap)
{
    struct keyed least = heap->items[0], last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && precedes(&heap->items[child + 1], &heap->items[child]);
        if (!precedes(&heap->items[child], &last))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return least;
}

void heap_clear(struct heap *heap)
{
    g_free(heap->items);
    *heap = (struct heap){0};
}

static int compare_keyed(const void *a, const void *b)
{
    return precedes(b, a) - precedes(a, b);
}

void keyed_sort(struct keyed *items, size_t count)
{
    // Traces are mostly in order already.
    size_t sorted = 1;
    while (sorted < count && !precedes(&items[sorted], &items[sorted - 1]))
        sorted++;
    if (sorted < count)
        qsort(items, count, sizeof *items, compare_keyed);
}

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

int64_t median(int64_t *values, size_t count)
{
    if (!count)
        return 0;
    qsort(values, count, sizeof *values, compare_values);
    return values[count / 2];
}
