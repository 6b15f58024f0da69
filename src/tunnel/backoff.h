/* Pauses that double, with jitter so that clients who were cut off together do not return so. */
#ifndef TUNNEL_BACKOFF_H
#define TUNNEL_BACKOFF_H

#include "base/util.h"

#include <stdint.h>

enum { BACKOFF_FIRST_MS = 250 };

/* The pause after that many earlier failures: `noise` picks it from the upper half of its range. */
static inline uint32_t backoff_ms(unsigned failures, uint32_t most_ms, uint32_t noise)
{
    uint32_t range_ms = (uint32_t)MIN((uint64_t)BACKOFF_FIRST_MS << MIN(failures, 24), most_ms);
    return range_ms - noise % (range_ms / 2 + 1);
}

#endif
