#include "support/unit.h"

#include "tunnel/backoff.h"
#include "tunnel/socks.h"

#include <stdio.h>

static const char *parsed(char kind, const char *text)
{
    static char out[1024];
    struct spec spec;
    hawser_error error;
    if (spec_parse((hawser_rule){(hawser_rule_kind)kind, text}, &spec, &error))
        return hawser_code_name(error.code);
    (void)snprintf(out, sizeof out, "%s > %s", endpoint_text(&spec.listen).text,
                   spec.target.kind == ENDPOINT_NONE ? "socks" : endpoint_text(&spec.target).text);
    return out;
}

TEST(every_form_of_rule_is_read)
{
    static const char *const cases[][2] = {
        {"L8080:db:80", ":8080 > db:80"},
        {"L0:db:80", ":0 > db:80"},
        {"L 10.0.0.1:1:db:65535\r\n", "10.0.0.1:1 > db:65535"},
        {"L:8080:db:80", "*:8080 > db:80"},
        {"L*:8080:db:80", "*:8080 > db:80"},
        {"L[::1]:8080:[fe80::1%lo]:80", "[::1]:8080 > [fe80::1%lo]:80"},
        {"L8080:/run/x", ":8080 > /run/x"},
        {"Llocalhost:8080:/run/x", "localhost:8080 > /run/x"},
        {"L./a:db:80", "./a > db:80"},
        {"L/a\\:b:[/c:d]", "/a:b > /c:d"},
        {"L${FOLDER}/s:db:80", "/tmp/s > db:80"},
        {"R8080:db:80", ":8080 > db:80"},
        {"R8080", ":8080 > socks"},
        {"R*:8080", "*:8080 > socks"},
        {"R/a:/b", "unsupported"},
        {"D1080", ":1080 > socks"},
        {"D[::]:1080", "[::]:1080 > socks"},
        {"D./socks", "./socks > socks"},
    };
    setenv("FOLDER", "/tmp", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(parsed(cases[i][0][0], cases[i][0] + 1), cases[i][1]);
}

TEST(malformed_rules_are_refused)
{
    static const char *const cases[] = {
        "L",         "L8080",     "Ldb:80",       "L8080:db:0",      "L65536:db:80", "L-1:db:80",
        "L1:db:80x", "L1::80",    "L1:::1:80",    "L1:[::1:80",      "L1:[a]b:80",   "L1:db:80\\",
        "L1:db:80:", "L1:/a:80",  "La:b:1:/c",    "L${UNSET}:db:80", "L${X:db:80",   "L1:d\033b:80",
        "D1:db:80",  "D1080:/to", "Dno-such-one", "X1:db:80",
    };
    unsetenv("UNSET");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(parsed(cases[i][0], cases[i] + 1), "invalid");
    static const int lengths[] = {120, 300, 2000};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        char text[2048];
        (void)snprintf(text, sizeof text, "1:/%0*d", lengths[i], 0);
        assert_string_equal(parsed('L', text), "invalid");
    }
}

#define BYTES(text) text, sizeof(text) - 1

/* Feeds it a byte at a time. A NULL `target` means that the greeting must fail. */
static void check_greeting(const char *bytes, size_t size, const char *replies, size_t replies_size,
                           const char *target)
{
    struct socks socks = {0};
    struct byte_queue input = {0};
    struct byte_queue output = {0};
    struct endpoint found;
    enum socks_step step = SOCKS_MORE;
    for (size_t i = 0; i < size; i++) {
        assert_int_equal(step, SOCKS_MORE);
        assert_true(byte_queue_add(&input, bytes + i, 1));
        step = socks_read(&socks, &input, &output, &found);
    }
    assert_int_equal(step, target ? SOCKS_DONE : SOCKS_FAILED);
    if (target) {
        assert_string_equal(endpoint_text(&found).text, target);
        assert_int_equal(input.size, 0);
        assert_true(socks_answer(&socks, HAWSER_OK, &output));
    }
    char said[32];
    assert_int_equal(byte_queue_peek(&output, said, sizeof said), replies_size);
    assert_memory_equal(said, replies, replies_size);
    byte_queue_clear(&input);
    byte_queue_clear(&output);
}

TEST(socks_requests_name_their_targets)
{
    check_greeting(BYTES("\4\1\0P\177\0\0\1ann\0"), BYTES("\0Z\0\0\0\0\0\0"), "127.0.0.1:80");
    check_greeting(BYTES("\4\1\0P\0\0\0\1\0web\0"), BYTES("\0Z\0\0\0\0\0\0"), "web:80");
    static const char granted[] = "\5\0\5\0\0\1\0\0\0\0\0\0";
    check_greeting(BYTES("\5\2\2\0\5\1\0\1\177\0\0\2\1\0"), BYTES(granted), "127.0.0.2:256");
    check_greeting(BYTES("\5\1\0\5\1\0\3\3web\0P"), BYTES(granted), "web:80");
    check_greeting(BYTES("\5\1\0\5\1\0\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0P"), BYTES(granted),
                   "[::1]:80");
}

TEST(bad_socks_requests_are_answered)
{
    check_greeting(BYTES("G"), BYTES(""), NULL);
    check_greeting(BYTES("\5\1\2"), BYTES("\5\377"), NULL);
    check_greeting(BYTES("\5\1\0\4"), BYTES("\5\0"), NULL);
    check_greeting(BYTES("\4\2\0P\177\0\0\1\0"), BYTES("\0[\0\0\0\0\0\0"), NULL);
    check_greeting(BYTES("\5\1\0\5\3\0\1\0\0\0\0\0P"), BYTES("\5\0\5\7\0\1\0\0\0\0\0\0"), NULL);
    check_greeting(BYTES("\5\1\0\5\1\0\11"), BYTES("\5\0\5\10\0\1\0\0\0\0\0\0"), NULL);
    check_greeting(BYTES("\5\1\0\5\1\0\3\3a\0b\0P"), BYTES("\5\0\5\1\0\1\0\0\0\0\0\0"), NULL);
    char endless[8 + ENDPOINT_NAME_BYTES];
    memset(endless, 4, sizeof endless);
    check_greeting(endless, sizeof endless, BYTES("\0[\0\0\0\0\0\0"), NULL);
}

TEST(pauses_double_with_jitter_up_to_their_limit)
{
    unsigned seed = 1;
    uint32_t range_ms = BACKOFF_FIRST_MS;
    for (unsigned failures = 0; failures < 100; failures++) {
        uint32_t least_ms = UINT32_MAX;
        uint32_t most_ms = 0;
        for (int i = 0; i < 200; i++) {
            uint32_t pause_ms = backoff_ms(failures, 10000, (uint32_t)draw(&seed, RAND_MAX));
            least_ms = MIN(least_ms, pause_ms);
            most_ms = MAX(most_ms, pause_ms);
        }
        assert_in_range(least_ms, range_ms / 2, range_ms * 6 / 10);
        assert_in_range(most_ms, range_ms * 9 / 10, range_ms);
        range_ms = MIN(2 * range_ms, 10000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_rule_is_read),
        cmocka_unit_test(malformed_rules_are_refused),
        cmocka_unit_test(socks_requests_name_their_targets),
        cmocka_unit_test(bad_socks_requests_are_answered),
        cmocka_unit_test(pauses_double_with_jitter_up_to_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
