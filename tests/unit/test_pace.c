/* The window, on simulated links: one bottleneck with an endless queue, and then a delay. */
#include "base/util.h"
#include "support/unit.h"
#include "transfer/pace.h"

enum { MOST_IN_FLIGHT = 4096, US_PER_S = 1000000 };

struct link {
    uint64_t bytes_per_s, round_trip_us;
    uint64_t server_us; /* a delay that the round trip does not show */
    uint64_t limit_bytes_per_s;
};

/* Over the second half of the run. */
struct outcome {
    uint64_t bytes_per_s, worst_queue_us;
};

static struct outcome simulate(struct link link, uint64_t seconds)
{
    static struct {
        uint64_t sent_us, back_us;
        size_t bytes;
    } flight[MOST_IN_FLIGHT];
    struct outcome outcome = {0};
    struct pace pace;
    pace_init(&pace, link.limit_bytes_per_s);
    pace.round_trip_us = link.round_trip_us;
    pace.most_bytes = 64 * MIB;
    uint64_t half_us = seconds * US_PER_S / 2, free_us = 0, late_bytes = 0;
    size_t sent = 0, back = 0;
    for (uint64_t now_us = 1; now_us < 2 * half_us; now_us += 100) {
        for (; back < sent && flight[back % MOST_IN_FLIGHT].back_us <= now_us; back++) {
            size_t bytes = flight[back % MOST_IN_FLIGHT].bytes;
            pace_delivered(&pace, bytes, flight[back % MOST_IN_FLIGHT].sent_us, now_us);
            late_bytes += now_us > half_us ? bytes : 0;
        }
        for (; !pace_held_until_us(&pace, now_us) && pace_has_room(&pace); sent++) {
            size_t bytes = MIN(pace_piece_bytes(&pace), 252 * KIB);
            assert_true(sent - back < MOST_IN_FLIGHT);
            pace_sent(&pace, bytes, now_us);
            free_us = MAX(free_us, now_us) + bytes * US_PER_S / link.bytes_per_s;
            flight[sent % MOST_IN_FLIGHT].sent_us = now_us;
            flight[sent % MOST_IN_FLIGHT].back_us = free_us + link.round_trip_us + link.server_us;
            flight[sent % MOST_IN_FLIGHT].bytes = bytes;
        }
        if (now_us > half_us && free_us > now_us)
            outcome.worst_queue_us = MAX(outcome.worst_queue_us, free_us - now_us);
    }
    outcome.bytes_per_s = late_bytes * US_PER_S / half_us;
    return outcome;
}

TEST(fills_a_link_without_burying_it)
{
    for (unsigned round = 0; round < 40; round++) {
        unsigned seed = round;
        struct link link = {(uint64_t)1000000 << draw(&seed, 8), 1000 * (1 + draw(&seed, 300))};
        struct outcome outcome = simulate(link, 16);
        assert_in_range(outcome.bytes_per_s, link.bytes_per_s * 95 / 100, UINT64_MAX);
        uint64_t least_window_us = (uint64_t)128 * KIB * US_PER_S / link.bytes_per_s;
        assert_in_range(outcome.worst_queue_us, 0,
                        MAX(link.round_trip_us * 6 / 10 + 25000, least_window_us));
    }
}

TEST(a_slow_server_does_not_shut_the_window)
{
    /* Not at 25 ms, where the delay passes for our own queue: see docs/transfers.md. */
    const uint64_t delays_ms[] = {3, 10, 20, 30, 50, 100};
    for (size_t i = 0; i < COUNT_OF(delays_ms); i++) {
        struct link link = {10000000, 1000, .server_us = delays_ms[i] * 1000};
        assert_in_range(simulate(link, 30).bytes_per_s, link.bytes_per_s * 9 / 10, UINT64_MAX);
    }
}

TEST(keeps_to_the_rate_limit)
{
    for (uint64_t limit = 1000; limit <= 100000000; limit *= 10) {
        struct link link = {1000000000, 30000, .limit_bytes_per_s = limit};
        assert_in_range(simulate(link, 10).bytes_per_s, limit * 97 / 100, limit * 103 / 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_a_link_without_burying_it),
        cmocka_unit_test(a_slow_server_does_not_shut_the_window),
        cmocka_unit_test(keeps_to_the_rate_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
