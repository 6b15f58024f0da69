/* Printable text, errors, the buffer and the reader. */
#include "support/unit.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/reader.h"

#include <errno.h>

static const char *printable(const char *text, size_t room)
{
    static char out[200];
    hawser_printable(out, room, text, strlen(text));
    return out;
}

TEST(only_what_steers_a_terminal_is_escaped)
{
    assert_string_equal(printable("żółć 日本 \\", 200), "żółć 日本 \\");
    assert_string_equal(printable("\x1b[2J\n\x7f", 200), "\\x1b[2J\\x0a\\x7f");
    assert_string_equal(printable("\xc2\x9b", 200), "\\xc2\\x9b");
    assert_string_equal(printable("\xe2\x80\xa8", 200), "\\xe2\\x80\\xa8");
    assert_string_equal(printable("\xc0\xaf \xed\xa0\x80 \xe6", 200),
                        "\\xc0\\xaf \\xed\\xa0\\x80 \\xe6");
}

TEST(a_short_buffer_is_cut_between_characters)
{
    assert_string_equal(printable("a日本z", 6), "a日");
    assert_int_equal(hawser_printable(NULL, 0, "a\n", 2), 5);
}

TEST(a_long_message_keeps_its_host_and_its_cause)
{
    char path[3000] = {0};
    memset(path, 'p', sizeof path - 1);
    hawser_error error;
    assert_int_equal(error_system(&error, ENOSPC, "cannot write %s", path), HAWSER_E_NO_SPACE);
    error_at(&error, error.code, HAWSER_SCOPE_CHANNEL, "web\a", "%s", error.message);
    assert_string_equal(error.hop, "web\\x07");
    assert_ptr_equal(strstr(error.message, "web\\x07: cannot write ppp"), error.message);
    assert_non_null(strstr(error.message, "ppp: No space left on device"));
}

TEST(every_code_has_a_name)
{
    for (hawser_code code = HAWSER_OK; code <= HAWSER_E_IO; code++)
        assert_string_not_equal(hawser_code_name(code), "unknown");
}

TEST(the_reader_reads_what_the_buffer_wrote_and_fails_on_any_less)
{
    struct buffer buffer = {0};
    buffer_add_u8(&buffer, 7);
    buffer_add_u64(&buffer, 0x0102030405060708);
    buffer_add_string(&buffer, "name", 4);
    for (size_t size = 0; size <= buffer.size; size++) {
        struct reader reader = reader_of(buffer.data, size);
        uint8_t small = reader_u8(&reader);
        uint64_t large = reader_u64(&reader);
        bool named = reader_equals(reader_string(&reader), "name");
        assert_int_equal(reader.failed, size < buffer.size);
        assert_int_equal(small == 7 && large == 0x0102030405060708 && named, !reader.failed);
    }
    buffer_free(&buffer);
}

TEST(text_with_a_nul_is_refused)
{
    struct reader reader = reader_of("\0\0\0\3a\0b", 7);
    assert_null(reader_text(&reader));
    assert_true(reader.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_steers_a_terminal_is_escaped),
        cmocka_unit_test(a_short_buffer_is_cut_between_characters),
        cmocka_unit_test(a_long_message_keeps_its_host_and_its_cause),
        cmocka_unit_test(every_code_has_a_name),
        cmocka_unit_test(the_reader_reads_what_the_buffer_wrote_and_fails_on_any_less),
        cmocka_unit_test(text_with_a_nul_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
