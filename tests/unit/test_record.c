/* Resume records and their ranges. */
#include "support/unit.h"
#include "transfer/record_format.h"

#include <stdio.h>

#define GIB ((uint64_t)1 << 30)

/* Written from docs/resume-format.md, not by the library. Every release must open it. */
static size_t load_sample(unsigned char *bytes, size_t size)
{
    FILE *file = fopen("tests/fuzz/corpus/resume_record/version-1", "rb");
    assert_non_null(file);
    size = fread(bytes, 1, size, file);
    fclose(file);
    return size;
}

TEST(opens_the_sample_of_version_1)
{
    unsigned char bytes[512] = {0};
    size_t size = load_sample(bytes, sizeof bytes);
    struct record_body body;
    assert_true(record_decode(bytes, sizeof bytes, &body)); /* what follows a record is ignored */
    assert_false(body.in_place);
    assert_string_equal(body.source, "/home/ann/monday.sql");
    assert_string_equal(body.target, "ann@db.example:22:dumps/monday.sql");
    assert_int_equal(body.source_bytes, 6 * GIB);
    assert_int_equal(body.source_mtime, 1700000000);
    assert_int_equal(body.source_mtime_ns, 250);
    assert_int_equal(ranges_bytes(&body.confirmed), 5 * GIB + 4096);
    assert_int_equal(ranges_gap(&body.confirmed, 0).start, 5 * GIB);

    char name[RECORD_NAME_BYTES];
    record_name(body.target, name);
    assert_string_equal(name, "b86b10eb7370011f5bb33509c48cb33a");
    char *temporary = record_temporary(body.token, "dumps/monday.sql");
    assert_string_equal(temporary, "dumps/.monday.sql.hawser-fb40f4d588fe8e58");
    free(temporary);

    struct buffer again = {0};
    record_encode(&body, &again);
    assert_int_equal(again.size, size);
    assert_memory_equal(again.data, bytes, size);
    buffer_free(&again);
    record_body_clear(&body);
}

TEST(refuses_any_cut_or_changed_record)
{
    unsigned char bytes[512];
    size_t size = load_sample(bytes, sizeof bytes);
    struct record_body body;
    for (size_t at = 0; at < size; at++) {
        assert_false(record_decode(bytes, at, &body));
        bytes[at] ^= 1;
        assert_false(record_decode(bytes, size, &body));
        bytes[at] ^= 1;
    }
}

TEST(ranges_agree_with_a_bitmap)
{
    enum { SPAN = 200 };
    for (unsigned round = 0; round < 200; round++) {
        unsigned seed = round;
        struct ranges ranges = {0};
        char set[SPAN + 1] = {0};
        for (int step = 0; step < 40; step++) {
            size_t start = draw(&seed, SPAN), size = 1 + draw(&seed, 12);
            size = MIN(size, SPAN - start);
            assert_true(ranges_add(&ranges, start, start + size));
            memset(set + start, 1, size);

            size_t bytes = 0, runs = 0;
            for (size_t at = 0; at < SPAN; at++) {
                struct range gap = ranges_gap(&ranges, at);
                size_t first = at + strlen(set + at);
                const char *next = memchr(set + first, 1, SPAN - first);
                assert_int_equal(gap.start, first);
                assert_int_equal(gap.end, next ? (uint64_t)(next - set) : UINT64_MAX);
                bytes += set[at] == 1;
                runs += set[at] && !set[at + 1];
            }
            assert_int_equal(ranges_bytes(&ranges), bytes);
            assert_int_equal(ranges.count, runs);
        }
        ranges_clear(&ranges);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opens_the_sample_of_version_1),
        cmocka_unit_test(refuses_any_cut_or_changed_record),
        cmocka_unit_test(ranges_agree_with_a_bitmap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
