/* The reads and writes of a transfer on one connection. A new connection is in TCP's slow start,
 * and an old one may have the smaller part of the link. Given an even share of the window, either
 * would sit on bytes that another could be carrying. No I/O; time is an argument. */
#ifndef TRANSFER_LANE_H
#define TRANSFER_LANE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lane {
    size_t flight_bytes; /* the owner adds to it */
    uint64_t moved_bytes;

    /* Private. */
    uint64_t round_began_us, round_bytes, last_round_bytes;
};

void lane_returned(struct lane *lane, size_t bytes, uint64_t round_trip_us, uint64_t now_us);
/* It holds well more than it has lately carried in a round trip. */
bool lane_is_full(const struct lane *lane);

#endif
