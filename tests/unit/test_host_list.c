#include "base/buffer.h"
#include "host_list.h"
#include "lines.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static const char *collect(void *user, const char *name)
{
    buffer_printf(user, "%s|", name);
    return NULL;
}

static void expect_names(const char *list, const char *expected)
{
    struct buffer names = {0};
    assert_int_equal(!host_list_expand(list, collect, &names), expected != NULL);
    if (expected)
        assert_string_equal(names.size ? names.data : "", expected);
    buffer_free(&names);
}

static void lists_expand(void **state)
{
    (void)state;
    expect_names("a,b, c\td,,", "a|b|c|d|");
    expect_names("web[08-11].x", "web08.x|web09.x|web10.x|web11.x|");
    expect_names("w[9-10],ann@d[1, 3-4]", "w9|w10|ann@d1|ann@d3|ann@d4|");
    expect_names("r[1-2]n[1-2]", "r1n1|r1n2|r2n1|r2n2|");
    expect_names("::1,ssh://[fe80::1%eth0]:[22-23]",
                 "::1|ssh://[fe80::1%eth0]:22|ssh://[fe80::1%eth0]:23|");
    expect_names("", "");
}

/* `list` is spelled as folding its names would spell it. */
static void expect_fold(const char *list)
{
    struct buffer names = {0}, folded = {0};
    const char *split[64];
    size_t count = 0;
    assert_null(host_list_expand(list, collect, &names));
    for (char *rest = names.data, *name; *(name = strsep(&rest, "|"));)
        split[count++] = name;
    for (size_t i = 0; i < count;) {
        char text[MAX_FOLDED_BYTES];
        i += host_list_fold(split + i, count - i, text);
        buffer_printf(&folded, "%s%s", text, i < count ? "," : "");
    }
    assert_string_equal(folded.data, list);
    buffer_free(&names);
    buffer_free(&folded);
}

static void names_fold_back_into_lists(void **state)
{
    (void)state;
    expect_fold("a,web1,web2,web[4-12],web[08-11].dc1,web12.dc2");
    expect_fold("r1n[1-3],r[2-4]n1,10.0.0.[254-256]");
    expect_fold("w9,w010,w011,w3,w2,w1");
    expect_fold("ssh://[::1],ssh://[::2],ssh://[::3]");
    expect_fold("n12345678901,n12345678902,n12345678903");
}

static void bad_lists_are_refused(void **state)
{
    (void)state;
    static const char *const lists[] = {
        "a[",     "a[]",   "a[1-]",  "a[-1]",    "a[2-1]",         "a[a-c]",
        "a[1:3]", "a[1,]", "a[[1]]", "a[1-2-3]", "a[12345678901]", "[1][1][1][1][1][1][1][1][1]",
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        expect_names(lists[i], NULL);
    char long_name[MAX_HOST_BYTES + 2] = "";
    expect_names(memset(long_name, 'a', MAX_HOST_BYTES + 1), NULL);
}

/* Reads `bytes` from a pipe, as they come `step` at a time. */
static void expect_lines(const char *bytes, size_t size, size_t step, const char *expected)
{
    int ends[2];
    char path[32], *line = NULL;
    assert_int_equal(pipe(ends), 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    struct lines *lines = lines_open(path);
    struct buffer seen = {0};
    enum line_result result;
    for (size_t at = 0; (result = lines_next(lines, &line)) < LINE_END;) {
        if (result == LINE_READY) {
            buffer_printf(&seen, "%zu=%s|", lines_number(lines), line);
            continue;
        }
        if (at == size)
            close(ends[1]);
        else
            at += (size_t)write(ends[1], bytes + at, MIN(step, size - at));
        lines_fill(lines);
    }
    buffer_add_text(&seen, result == LINE_FAILED ? "failed" : "");
    assert_string_equal(seen.data, expected);
    buffer_free(&seen);
    lines_close(lines);
    close(ends[0]);
}

#define EXPECT_LINES(bytes, expected) expect_lines(bytes, sizeof(bytes) - 1, step, expected)

static void lines_as_people_save_them(void **state)
{
    (void)state;
    for (size_t step = 1; step < 8; step += 3) {
        EXPECT_LINES("", "");
        EXPECT_LINES("a", "1=a|");
        EXPECT_LINES("\xef\xbb\xbf# x\r\n\r\n  a # b \r\n\xef\xbb\xbfz", "3=a # b |4=z|");
        EXPECT_LINES("a\rb\r", "1=a|2=b|");
        EXPECT_LINES("a\rb\n", "1=a\rb|");
        EXPECT_LINES("\xff\xfe\xe9\0\r\0\n\0z\0", "1=é|2=z|");
        EXPECT_LINES("\xfe\xff\0a\0\n", "1=a|");
        EXPECT_LINES("a\nb\0\nc\n", "1=a|failed");
    }
}

static void line_length_has_a_limit(void **state)
{
    (void)state;
    static char text[MAX_LINE_BYTES + 8];
    memset(text, '#', sizeof text);
    expect_lines(text, MAX_LINE_BYTES, 4096, "");
    expect_lines(text, MAX_LINE_BYTES + 1, 4096, "failed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand),
        cmocka_unit_test(names_fold_back_into_lists),
        cmocka_unit_test(bad_lists_are_refused),
        cmocka_unit_test(lines_as_people_save_them),
        cmocka_unit_test(line_length_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
