/* A set of byte offsets, as sorted ranges that do not touch. A zeroed one is empty. */
#ifndef TRANSFER_RANGES_H
#define TRANSFER_RANGES_H

#include "base/util.h"

#include <stdbool.h>
#include <stdint.h>

struct range {
    uint64_t start, end; /* `end` is past the last byte */
};

struct ranges {
    struct range *items;
    size_t count, capacity;
};

/* False for lack of memory, with nothing added. */
MUST_CHECK bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end);
/* The first run at or after `from` that is not in the set. Its end may be UINT64_MAX. */
struct range ranges_gap(const struct ranges *ranges, uint64_t from);
uint64_t ranges_bytes(const struct ranges *ranges);
/* Past the last byte in the set; 0 if it is empty. */
uint64_t ranges_end(const struct ranges *ranges);
void ranges_clear(struct ranges *ranges);

#endif
