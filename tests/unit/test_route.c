#include "support/unit.h"

#include "route/agent.h"
#include "route/config.h"
#include "route/key_text.h"
#include "route/pattern.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* An Ed25519 public key of 32 zero bytes, and its hash. */
#define ZERO_KEY "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
#define ZERO_PIN "SHA256:kmYcvdi2GkPeWxB6XLjrZB8JHsy2Hm8luHMFp9GMvqk"
#define KEY_TEXT(body) "-----BEGIN X PRIVATE KEY-----\n" body "\n-----END X PRIVATE KEY-----\n"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static hawser_error error;

static hawser_code try_by_hand(hawser_route_options options, hawser_route **route)
{
    options.size = sizeof options;
    options.host = options.host ? options.host : "web";
    options.user = options.user ? options.user : "ann";
    return hawser_route_new(&options, route, &error);
}

static hawser_route *by_hand(hawser_route_options options)
{
    hawser_route *route;
    if (try_by_hand(options, &route))
        fail_msg("%s", error.message);
    return route;
}

#define ROUTE(...) by_hand((hawser_route_options){__VA_ARGS__})
#define WITH(...) ROUTE(.settings = LIST(__VA_ARGS__))

/* Releases both. */
static bool share(hawser_route *left, hawser_route *right)
{
    bool same = memcmp(left->fingerprint, right->fingerprint, sizeof left->fingerprint) == 0;
    route_release(left);
    route_release(right);
    return same;
}

static bool model_matches(const char *pattern, const char *text)
{
    if (*pattern == '*')
        return model_matches(pattern + 1, text) || (*text && model_matches(pattern, text + 1));
    if (!*pattern || !*text)
        return *pattern == *text;
    return (*pattern == '?' || *pattern == *text) && model_matches(pattern + 1, text + 1);
}

TEST(patterns_agree_with_a_simple_model)
{
    unsigned seed = 1;
    for (int round = 0; round < 100000; round++) {
        char pattern[8] = "", text[8] = "";
        for (size_t i = draw(&seed, sizeof pattern); i-- > 0;)
            pattern[i] = "ab*?"[draw(&seed, 4)];
        for (size_t i = draw(&seed, sizeof text); i-- > 0;)
            text[i] = "ab"[draw(&seed, 2)];
        assert_int_equal(pattern_matches(pattern, text), model_matches(pattern, text));
    }
    assert_true(pattern_list_matches("db,WEB*,!web2", "web1", true));
    assert_false(pattern_list_matches("db,WEB*,!web2", "web1", false));
    assert_false(pattern_list_matches("db,web*,!web2", "web2", true));
    assert_false(pattern_list_matches("!web2", "web1", true));
}

TEST(destinations_are_read_as_ssh_reads_them)
{
    static const struct {
        const char *text, *user, *host;
        uint16_t port;
        bool jump;
    } cases[] = {
        {"web", "", "web"},
        {"a@b@host", "a@b", "host"},
        {"::1", "", "::1"},
        {"ann@[::1]", "ann", "::1"},
        {"ssh://ann@web:2222", "ann", "web", 2222},
        {"ssh://a%40b;fingerprint=x@[::1]:22/", "a@b", "::1", 22},
        {"ann@gate:2222", "ann", "gate", 2222, true},
        {"[fe80::1]:1", "", "fe80::1", 1, true},
    };
    struct destination parsed;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(destination_parse(cases[i].text, cases[i].jump, &parsed, NULL), HAWSER_OK);
        assert_string_equal(parsed.user ? parsed.user : "", cases[i].user);
        assert_string_equal(parsed.host, cases[i].host);
        assert_int_equal(parsed.port, cases[i].port);
        destination_free(&parsed);
    }
    static const char *const bad[] = {"",          "@web",           "ann@",          "[::1",
                                      "[]",        "ssh://",         "ssh://web/etc", "ssh://web:0",
                                      "ssh://::1", "ssh://a%00@web", "ssh://w:65536"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(destination_parse(bad[i], false, &parsed, NULL), HAWSER_E_CONFIG);
        destination_free(&parsed);
    }
}

TEST(a_route_by_hand_uses_nothing_that_it_does_not_name)
{
    setenv("SSH_AUTH_SOCK", "/nowhere", 1);
    setenv("HAWSER_HOST_KEY", "nonsense", 1);
    hawser_route *gate = ROUTE(.host = "gate");
    hawser_route *route = ROUTE(.host = "Web", .port = 2222, .jump = gate, .password = "secret",
                                .settings = LIST("ConnectTimeout 1m5s", "LocalForward 80 db:81"));
    unsetenv("SSH_AUTH_SOCK");
    unsetenv("HAWSER_HOST_KEY");
    hawser_route_release(gate);
    assert_string_equal(hawser_route_name(route), "Web");
    assert_string_equal(hawser_route_hostname(route), "web");
    assert_string_equal(hawser_route_user(route), "ann");
    assert_int_equal(hawser_route_port(route), 2222);
    assert_string_equal(hawser_route_name(hawser_route_jump(route)), "gate");
    assert_int_equal(route->connect_timeout_ms, 65000);
    assert_string_equal(hawser_route_setting(route, "localforward", 0), "80:db:81");
    assert_null(hawser_route_setting(route, "LocalForward", 1));
    assert_string_equal(hawser_route_setting(route, "EscapeChar", 0), "~");
    assert_null(hawser_route_setting(route, "Nonsense", 0));
    assert_null(route->agent_socket);
    assert_int_equal(route->identity_files.count + route->user_known_hosts.count +
                         route->global_known_hosts.count + route->pinned_host_keys.count,
                     0);
    hawser_route_release(route);
}

TEST(every_keyword_can_be_found)
{
    for (enum setting each = 0; each < SETTING_COUNT; each++)
        assert_int_equal(keyword_find(keywords[each].name), each);
}

TEST(the_fingerprint_tells_apart_where_we_land_and_as_whom)
{
    static const char *const changes[] = {
        "HostName other",
        "Port 23",
        "User bob",
        "ProxyJump ann@gate",
        "ProxyCommand nc %h %p",
        "Ciphers aes128-ctr",
        "MACs hmac-sha2-256",
        "KexAlgorithms -ecdh*",
        "HostKeyAlgorithms ssh-rsa",
        "ForwardAgent /agent",
        "BindAddress 127.0.0.2",
        "AddressFamily inet6",
        "PubkeyAuthentication no",
        "Compression yes",
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        assert_true(share(WITH(changes[i]), WITH(changes[i])));
        assert_false(share(WITH(changes[i]), ROUTE(0)));
    }
    assert_false(share(WITH("ProxyJump ann@one"), WITH("ProxyJump ann@two")));
    assert_false(share(WITH("ProxyJump ann@one,ann@gate"), WITH("ProxyJump ann@two,ann@gate")));
    assert_false(share(ROUTE(.password = "right"), ROUTE(.password = "wrong")));
    assert_false(share(ROUTE(.private_keys = LIST(KEY_TEXT("a"))),
                       ROUTE(.private_keys = LIST(KEY_TEXT("b")))));
    assert_true(share(ROUTE(.host = "alias", .settings = LIST("HostName web", "ConnectTimeout 3",
                                                              "SetEnv A=b", "BatchMode yes")),
                      ROUTE(0)));
}

TEST(a_jump_that_is_trusted_differently_is_another_way)
{
    hawser_route *strict = WITH("StrictHostKeyChecking yes"), *loose = ROUTE(0);
    assert_false(share(ROUTE(.jump = strict), ROUTE(.jump = loose)));
    assert_true(share(strict, loose));
}

TEST(a_proxy_command_counts_with_its_environment_and_directory)
{
    hawser_route *before = WITH("ProxyCommand nc"), *plain = ROUTE(0);
    setenv("SHLVL", "77", 1);
    assert_true(share(route_retain(before), WITH("ProxyCommand nc")));
    setenv("CLOUD_PROFILE", "other", 1);
    assert_false(share(route_retain(before), WITH("ProxyCommand nc")));
    assert_true(share(plain, ROUTE(0)));
    unsetenv("CLOUD_PROFILE");
    assert_int_equal(chdir("/dev"), 0);
    assert_false(share(before, WITH("ProxyCommand nc")));
}

TEST(a_route_survives_encoding_and_any_cut_is_refused)
{
    hawser_route *route = ROUTE(.password = "secret", .host_keys = LIST("ssh-ed25519 " ZERO_KEY),
                                .settings = LIST("ProxyJump a@one,b@two:23", "SetEnv A=1 B=2"));
    struct buffer bytes = {0}, again = {0};
    route_encode(route, false, &bytes);
    assert_null(memmem(bytes.data, bytes.size, "secret", 6));
    for (size_t size = 0; size < bytes.size; size++) {
        struct reader cut = reader_of(bytes.data, size);
        assert_null(route_decode(&cut));
        assert_true(cut.failed);
    }
    buffer_truncate(&bytes, 0);
    route_encode(route, true, &bytes);
    struct reader reader = reader_of(bytes.data, bytes.size);
    hawser_route *copy = route_decode(&reader);
    assert_non_null(copy);
    assert_int_equal(reader.left, 0);
    assert_string_equal(copy->password, "secret");
    assert_null(copy->jump->password);
    assert_int_equal(copy->jump->port, 23);
    assert_string_equal(copy->jump->jump->user, "a");
    route_encode(copy, true, &again);
    assert_int_equal(again.size, bytes.size);
    assert_memory_equal(again.data, bytes.data, bytes.size);
    assert_true(share(route, copy));
    buffer_free(&bytes);
    buffer_free(&again);
}

TEST(a_private_key_is_the_same_however_it_was_pasted)
{
    static const char *const texts[] = {
        KEY_TEXT("ab\ncd"),
        "-----BEGIN X PRIVATE KEY-----\r\nab\r\ncd\r\n-----END X PRIVATE KEY-----",
        "\"-----BEGIN X PRIVATE KEY-----\\nab\\ncd\\n-----END X PRIVATE KEY-----\\n\"",
        "\n  -----BEGIN X PRIVATE KEY----- \n  ab\n  cd\t\n  -----END X PRIVATE KEY-----\n\n",
    };
    struct strings keys = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(key_text_add_private(&keys, texts[i], "it", NULL), HAWSER_OK);
        assert_string_equal(keys.items[i], texts[0]);
    }
    assert_int_equal(key_text_add_private(&keys, "/my/secret", "it", &error), HAWSER_E_CONFIG);
    assert_null(strstr(error.message, "secret"));
    strings_free(&keys);
}

TEST(pins_are_read_from_what_the_usual_tools_print)
{
    static const char *const good[] = {
        ZERO_PIN,
        ZERO_PIN "=\r\n",
        "ssh-ed25519 " ZERO_KEY " root@web",
        "# web:22 SSH-2.0\nweb,10.0.0.1 ssh-ed25519 " ZERO_KEY "\n",
        "256 " ZERO_PIN " root@web (ED25519)",
    };
    static const char *const bad[] = {" ",
                                      "yes",
                                      "SHA256:short",
                                      "ssh-ed25519 AAAAC3Nz",
                                      "@revoked web ssh-ed25519 " ZERO_KEY,
                                      ZERO_PIN "\nMD5:aa"};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        hawser_route *route = ROUTE(.host_keys = LIST(good[i]));
        assert_int_equal(route->pinned_host_keys.count, 1);
        assert_string_equal(route->pinned_host_keys.items[0], ZERO_PIN);
        route_release(route);
    }
    hawser_route *route;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(try_by_hand((hawser_route_options){.host_keys = LIST(bad[i])}, &route),
                         HAWSER_E_CONFIG);
}

TEST(an_agent_that_never_answers_is_given_up_on)
{
    char folder[] = "/tmp/hawser-XXXXXX";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    assert_non_null(mkdtemp(folder));
    snprintf(address.sun_path, sizeof address.sun_path, "%s/agent", folder);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    struct buffer keys = {0};
    assert_int_equal(agent_list_keys(address.sun_path, 20, &keys), ETIMEDOUT);
    close(listener);
    assert_int_equal(agent_list_keys(address.sun_path, 20, &keys), ECONNREFUSED);
    assert_int_equal(unlink(address.sun_path) | rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_agree_with_a_simple_model),
        cmocka_unit_test(destinations_are_read_as_ssh_reads_them),
        cmocka_unit_test(a_route_by_hand_uses_nothing_that_it_does_not_name),
        cmocka_unit_test(every_keyword_can_be_found),
        cmocka_unit_test(the_fingerprint_tells_apart_where_we_land_and_as_whom),
        cmocka_unit_test(a_jump_that_is_trusted_differently_is_another_way),
        cmocka_unit_test(a_proxy_command_counts_with_its_environment_and_directory),
        cmocka_unit_test(a_route_survives_encoding_and_any_cut_is_refused),
        cmocka_unit_test(a_private_key_is_the_same_however_it_was_pasted),
        cmocka_unit_test(pins_are_read_from_what_the_usual_tools_print),
        cmocka_unit_test(an_agent_that_never_answers_is_given_up_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
