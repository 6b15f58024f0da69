#include "support/unit.h"

#include "connection/login/algorithms.h"
#include "connection/login/keys.h"
#include "connection/login/known_hosts.h"

static void assert_list(struct strings *chosen, const char *expected)
{
    struct buffer list = {0};
    buffer_add_text(&list, "");
    for (size_t i = 0; i < chosen->count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", chosen->items[i]);
    assert_string_equal(list.data, expected);
    buffer_free(&list);
    strings_free(chosen);
}

TEST(a_setting_replaces_or_edits_the_usual_algorithms)
{
    static const struct algorithm_family family = {"Ciphers", "a1,a2,b1", "a0,weak"};
    static const char *const cases[][2] = {
        {NULL, "a1,a2,b1"},
        {"b1,unknown,weak,b1", "b1,weak"},
        {"a*", "a1,a2,a0"},
        {"+weak,a2", "a1,a2,b1,weak"},
        {"^b1,weak", "b1,weak,a1,a2"},
        {"-a?", "b1"},
        {"-*", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct strings chosen = {0};
        assert_true(algorithms_choose(&family, cases[i][0], &chosen));
        assert_list(&chosen, cases[i][1]);
    }
}

TEST(known_key_types_go_first_and_allow_nothing_new)
{
    struct strings chosen = {0};
    assert_true(strings_split(&chosen, "ssh-ed25519,ecdsa,rsa-sha2-512,rsa-sha2-256", ","));
    assert_true(algorithms_prefer_keys(&chosen, "ssh-rsa,ssh-dss,ecdsa,"));
    assert_list(&chosen, "ecdsa,rsa-sha2-512,rsa-sha2-256,ssh-ed25519");
}

static const unsigned char key[] = {0, 0, 0, 1, 't', 0, 0, 0, 3, 'k', 'e', 'y'};
#define KEY_TEXT "t AAAAAXQAAAADa2V5"

TEST(a_revocation_counts_after_a_match_and_an_authority_is_no_match)
{
    struct host_search search = {.name = "web", .key = reader_of(key, sizeof key)};
    char lines[][64] = {"@cert-authority * " KEY_TEXT, "db,WEB " KEY_TEXT, "@revoked db " KEY_TEXT,
                        "@revoked w?b " KEY_TEXT};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_true(known_hosts_consider(&search, lines[i], (struct place){"file", i + 1}));
    assert_int_equal(search.authority.line, 1);
    assert_int_equal(search.same.line, 2);
    assert_int_equal(search.revoked.line, 4);
    assert_null(search.other.path);
    buffer_free(&search.types);
}

TEST(a_krl_that_is_cut_inside_a_section_trusts_nobody)
{
    struct buffer list = {0};
    static const char header[44] = "SSHKRL\n\0\0\0\0\1";
    buffer_add(&list, header, sizeof header);
    buffer_add_u8(&list, 2);
    buffer_add_u32(&list, 4 + sizeof key);
    buffer_add_string(&list, key, sizeof key);
    struct reader blob = reader_of(key, sizeof key);
    assert_int_equal(revocations_check(reader_of_buffer(&list), blob), KEY_REVOKED);
    assert_int_equal(revocations_check(reader_of_buffer(&list), reader_of(key, 5)),
                     KEY_NOT_REVOKED);
    for (size_t size = 1; size < list.size; size++) {
        assert_int_equal(revocations_check(reader_of(list.data, size), blob),
                         size == sizeof header ? KEY_NOT_REVOKED : REVOCATIONS_MALFORMED);
    }
    buffer_free(&list);
}

TEST(an_rsa_modulus_is_measured_in_bits)
{
    static const char blob[] = "\0\0\0\7ssh-rsa\0\0\0\1\3\0\0\0\3\0\x81\0";
    assert_int_equal(blob_rsa_bits(reader_of(blob, sizeof blob - 1)), 16);
    assert_int_equal(blob_rsa_bits(reader_of(key, sizeof key)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_setting_replaces_or_edits_the_usual_algorithms),
        cmocka_unit_test(known_key_types_go_first_and_allow_nothing_new),
        cmocka_unit_test(a_revocation_counts_after_a_match_and_an_authority_is_no_match),
        cmocka_unit_test(a_krl_that_is_cut_inside_a_section_trusts_nobody),
        cmocka_unit_test(an_rsa_modulus_is_measured_in_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
