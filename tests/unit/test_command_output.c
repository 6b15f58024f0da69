#include "exec/group.h"
#include "exec/output.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static void drain(struct byte_queue *queue, struct buffer *into)
{
    byte_queue_peek(queue, buffer_extend(into, queue->size), queue->size);
    byte_queue_clear(queue);
}

/* Passes `bytes` through in pieces of `step`, and checks what is streamed and what is dropped. */
static void expect(const char *charset, size_t cap, const char *bytes, size_t step,
                   const char *streamed, const char *captured, uint64_t dropped)
{
    struct output output = {0};
    struct buffer seen = {0};
    assert_int_equal(output_open(&output, cap, charset, true, NULL), HAWSER_OK);
    for (size_t at = 0, size = strlen(bytes); at <= size; at += step) {
        struct byte_queue piece = {0};
        assert_true(byte_queue_add(&piece, bytes + at, MIN(step, size - at)));
        assert_true(output_filter(&output, &piece, at + step > size));
        drain(&piece, &seen);
    }
    hawser_capture capture = output_capture(&output);
    assert_string_equal(seen.data, streamed);
    assert_string_equal(capture.bytes, captured ? captured : streamed);
    assert_int_equal(capture.is_text, !captured);
    assert_int_equal(capture.dropped_bytes, dropped);
    output_close(&output);
    buffer_free(&seen);
}

static void known_cases_in_every_split(void **state)
{
    (void)state;
    for (size_t step = 1; step < 20; step++) {
        expect(NULL, 6, "abcdef", step, "abcdef", NULL, 0);
        expect(NULL, 5, "abcdef", step, "abdef", NULL, 1);
        expect(NULL, 0, "abc", step, "", NULL, 3);
        expect(NULL, 6, "a€bc", step, "a€bc", NULL, 0);
        expect(NULL, 8, "€€€€", step, "€€", NULL, 6);
        expect(NULL, SIZE_MAX, "a\xff", step, "a\xff", "a\xff", 0);
        expect("ISO-8859-1", 4, "\xe9\xe8---\xe7\xe6", step, "éèçæ", NULL, 3);
        /* The second byte of each of these is also a first byte. */
        expect("CP932", 6, "\x89\x89\x89\x89\x89\x89\x89\x89", step, "演演", NULL, 4);
        expect("ISO-2022-JP", 8, "abcd\x1b$B1i1i1i1i", step, "abcd演演", NULL, 7);
        expect("CP932", SIZE_MAX, "a\x89", step, "a\xef\xbf\xbd", "a\x89", 0);
        expect("UTF-8", SIZE_MAX, "\xe2\x82z", step, "\xef\xbf\xbd\xef\xbf\xbdz", "\xe2\x82z", 0);
    }
}

static bool is_boundary(const char *text, size_t at)
{
    return (text[at] & 0xc0) != 0x80;
}

static void cap_agrees_with_a_model(void **state)
{
    (void)state;
    static const char *const characters[] = {"a", "é", "€", "😀"};
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        struct buffer text = {0}, kept = {0};
        buffer_add_text(&text, "");
        for (int count = rand_r(&seed) % 16; count--;)
            buffer_add_text(&text, characters[rand_r(&seed) % 4]);
        size_t cap = rand_r(&seed) % 40, head = text.size, tail = text.size;
        if (text.size > cap) {
            for (head = cap / 2; !is_boundary(text.data, head);)
                head--;
            for (tail = text.size - (cap - cap / 2); !is_boundary(text.data, tail);)
                tail++;
        }
        buffer_add(&kept, text.data, head);
        buffer_add_text(&kept, text.data + tail);
        expect(round % 2 ? "UTF-8" : NULL, cap, text.data, 1 + rand_r(&seed) % 9, kept.data, NULL,
               tail - head);
        buffer_free(&text);
        buffer_free(&kept);
    }
}

static void expect_report(const char *bytes, const char *left, uint32_t id, const char *machine)
{
    for (size_t step = 1; step < 50; step++) {
        struct group_report report = {0};
        struct buffer seen = {0};
        for (size_t at = 0, size = strlen(bytes); at <= size; at += step) {
            struct byte_queue piece = {0};
            assert_true(byte_queue_add(&piece, bytes + at, MIN(step, size - at)));
            assert_true(group_report_filter(&report, &piece, at + step > size));
            drain(&piece, &seen);
        }
        assert_string_equal(seen.data, left);
        assert_int_equal(report.id, id);
        assert_string_equal(report.machine, machine);
        buffer_free(&seen);
    }
}

static void group_report_is_taken_out(void **state)
{
    (void)state;
    expect_report("@hawser-group=42/ab-c::1 22\nout", "out", 42, "ab-c::1 22");
    expect_report("motd @h@hawser-group=7/\r\n@hawser-group=8/\n", "motd @h@hawser-group=8/\n", 7,
                  "");
    expect_report("@hawser-group=$PPID\n@haw", "@hawser-group=$PPID\n@haw", 0, "");
}

static void unsafe_report_kills_nothing(void **state)
{
    (void)state;
    expect_report("@hawser-group=1/m\n", "", 0, "");
    expect_report("@hawser-group=0/m\n", "", 0, "");
    expect_report("@hawser-group=4294967297/m\n", "", 0, "");
    expect_report("@hawser-group=42/'$(x)\n", "", 0, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_cases_in_every_split),
        cmocka_unit_test(cap_agrees_with_a_model),
        cmocka_unit_test(group_report_is_taken_out),
        cmocka_unit_test(unsafe_report_kills_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
