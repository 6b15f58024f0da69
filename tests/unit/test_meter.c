#include "support/unit.h"

#include <hawser/meter.h>

TEST(a_window_permits_its_limit_and_then_rolls)
{
    hawser_rate_window meter;
    hawser_rate_window_init(&meter, 2, 1000);
    assert_false(hawser_rate_window_hit(&meter, 5000));
    assert_false(hawser_rate_window_hit(&meter, 5001));
    assert_true(hawser_rate_window_hit(&meter, 5999));
    assert_int_equal(hawser_rate_window_count(&meter), 3);
    assert_false(hawser_rate_window_hit(&meter, 6000));
    assert_int_equal(hawser_rate_window_count(&meter), 1);
    hawser_rate_window_reset(&meter);
    assert_int_equal(hawser_rate_window_count(&meter), 0);
}

TEST(zero_turns_either_meter_off)
{
    hawser_rate_window window;
    hawser_rate_floor floor;
    hawser_rate_window_init(&window, 0, 1000);
    hawser_rate_floor_init(&floor, 0, 1000);
    for (int i = 0; i < 1000; i++) {
        assert_false(hawser_rate_window_hit(&window, 1));
        assert_false(hawser_rate_floor_record(&floor, 0, 5000));
    }
}

TEST(a_floor_judges_nothing_before_its_grace_and_catches_a_drip)
{
    hawser_rate_floor meter;
    hawser_rate_floor_init(&meter, 100, 5000);
    for (int second = 1; second < 5; second++)
        assert_false(hawser_rate_floor_record(&meter, 1, 1000));
    assert_true(hawser_rate_floor_observed(&meter) == 1.0);
    assert_true(hawser_rate_floor_record(&meter, 1, 1000));
}

TEST(a_burst_buys_only_its_own_window)
{
    hawser_rate_floor meter;
    hawser_rate_floor_init(&meter, 100, 5000);
    assert_false(hawser_rate_floor_record(&meter, 1000000, 5000));
    assert_false(hawser_rate_floor_record(&meter, 500, 5000));
    assert_true(hawser_rate_floor_record(&meter, 499, 5000));
}

/* The models keep every event, and work each answer out afresh. */
TEST(both_meters_agree_with_a_model)
{
    enum { EVENTS = 300 };
    for (unsigned seed = 1, round = 0; round < 200; round++) {
        uint64_t limit = 1 + draw(&seed, 20), width = 1 + draw(&seed, 200), now = 0;
        uint64_t times[EVENTS], bytes[EVENTS], waits[EVENTS];
        size_t window_from = 0, floor_from = 0;
        hawser_rate_window window;
        hawser_rate_floor floor;
        hawser_rate_window_init(&window, limit, width);
        hawser_rate_floor_init(&floor, limit * 50, width);
        for (size_t i = 0; i < EVENTS; i++) {
            times[i] = now += waits[i] = draw(&seed, 20);
            bytes[i] = draw(&seed, 15);
            if (now - times[window_from] >= width)
                window_from = i;
            assert_int_equal(hawser_rate_window_hit(&window, now), i + 1 - window_from > limit);

            uint64_t got = 0, waited = 0;
            for (size_t j = floor_from; j <= i; j++) {
                got += bytes[j];
                waited += waits[j];
            }
            int is_short = waited >= width && got * 1000 < limit * 50 * waited;
            assert_int_equal(hawser_rate_floor_record(&floor, bytes[i], waits[i]), is_short);
            if (waited >= width && !is_short)
                floor_from = i + 1;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_permits_its_limit_and_then_rolls),
        cmocka_unit_test(zero_turns_either_meter_off),
        cmocka_unit_test(a_floor_judges_nothing_before_its_grace_and_catches_a_drip),
        cmocka_unit_test(a_burst_buys_only_its_own_window),
        cmocka_unit_test(both_meters_agree_with_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
