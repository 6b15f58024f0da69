/* How much one of a transfer's connections may hold. */
#include "base/util.h"
#include "support/unit.h"
#include "transfer/lane.h"

enum { ROUND_TRIP_US = 100000, PIECE_BYTES = 64 * KIB };

/* Keeps the lane as full as it may be, and returns what it holds in the end. */
static size_t carry(struct lane *lane, uint64_t *now_us, size_t pieces_per_round, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        while (!lane_is_full(lane))
            lane->flight_bytes += PIECE_BYTES;
        *now_us += ROUND_TRIP_US + ROUND_TRIP_US / 10;
        for (size_t i = 0; i < pieces_per_round && lane->flight_bytes; i++)
            lane_returned(lane, PIECE_BYTES, ROUND_TRIP_US, *now_us);
    }
    while (!lane_is_full(lane))
        lane->flight_bytes += PIECE_BYTES;
    return lane->flight_bytes / PIECE_BYTES;
}

TEST(holds_what_it_has_lately_carried_and_a_margin)
{
    struct lane lane = {0};
    uint64_t now_us = 1;
    assert_int_equal(carry(&lane, &now_us, 100, 0), 1);
    assert_in_range(carry(&lane, &now_us, 100, 12), 125, 160);
    assert_in_range(carry(&lane, &now_us, 10, 30), 12, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holds_what_it_has_lately_carried_and_a_margin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
