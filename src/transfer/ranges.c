#include "transfer/ranges.h"

#include <stdlib.h>

bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end)
{
    if (ranges->count == ranges->capacity) {
        size_t capacity = MAX(2 * ranges->capacity, 8);
        struct range *items = realloc(ranges->items, capacity * sizeof *items);
        if (!items)
            return false;
        ranges->items = items;
        ranges->capacity = capacity;
    }

    /* The new range takes the place of those from `first` up to `after`, which it touches. */
    struct range *items = ranges->items;
    size_t first = 0;
    while (first < ranges->count && items[first].end < start)
        first++;
    size_t after = first;
    for (; after < ranges->count && items[after].start <= end; after++) {
        start = MIN(start, items[after].start);
        end = MAX(end, items[after].end);
    }
    memmove(items + first + 1, items + after, (ranges->count - after) * sizeof *items);
    items[first] = (struct range){start, end};
    ranges->count = ranges->count + 1 - (after - first);
    return true;
}

struct range ranges_gap(const struct ranges *ranges, uint64_t from)
{
    for (size_t i = 0; i < ranges->count; i++) {
        if (ranges->items[i].start > from)
            return (struct range){from, ranges->items[i].start};
        from = MAX(from, ranges->items[i].end);
    }
    return (struct range){from, UINT64_MAX};
}

uint64_t ranges_bytes(const struct ranges *ranges)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < ranges->count; i++)
        bytes += ranges->items[i].end - ranges->items[i].start;
    return bytes;
}

uint64_t ranges_end(const struct ranges *ranges)
{
    return ranges->count ? ranges->items[ranges->count - 1].end : 0;
}

void ranges_clear(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}
