#include "transfer/lane.h"

#include "base/util.h"

enum { ROUND_MARGIN_US = 10000 };

void lane_returned(struct lane *lane, size_t bytes, uint64_t round_trip_us, uint64_t now_us)
{
    uint64_t length_us = round_trip_us + ROUND_MARGIN_US;
    uint64_t elapsed_us = now_us - lane->round_began_us;
    if (elapsed_us >= length_us) {
        lane->last_round_bytes = lane->round_bytes * length_us / elapsed_us;
        lane->round_began_us = now_us;
        lane->round_bytes = 0;
    }
    lane->round_bytes += bytes;
    lane->flight_bytes -= bytes;
    lane->moved_bytes += bytes;
}

bool lane_is_full(const struct lane *lane)
{
    return lane->flight_bytes > MAX(lane->last_round_bytes, lane->round_bytes) * 3 / 2;
}
