#include "sftp/expand.h"
#include "sftp/glob.h"
#include "sftp/listing.h"
#include "sftp/path.h"
#include "support/sftp_rig.h"
#include "support/unit.h"

static hawser_client *client;
static struct rig rig;
static struct buffer body; /* of the next reply */
static const struct sftp_handle handle = {1, "h"};

struct probe {
    struct sftp_request request;
    int completions;
    bool lost, end;
    hawser_error error;
    char data[16];
};

static void on_reply(struct sftp_request *request, struct sftp_reply *reply)
{
    struct probe *probe = CONTAINER_OF(request, struct probe, request);
    probe->completions++;
    probe->lost = reply->lost;
    probe->end = reply->end;
    if (reply->code)
        sftp_reply_error(reply, &probe->error, "cannot do %s", "it");
    if (reply->size)
        byte_queue_peek(reply->data, probe->data, reply->size);
}

static struct sftp_request *fresh(struct probe *probe)
{
    *probe = (struct probe){.request.done = on_reply};
    return &probe->request;
}

static void add_text(const char *text)
{
    buffer_add_string(&body, text, strlen(text));
}

/* A byte at a time, so that every reply is also split at every place. */
static bool reply_with(uint8_t type, uint32_t id)
{
    struct buffer message = {0};
    buffer_add_u32(&message, (uint32_t)body.size + 5);
    buffer_add_u8(&message, type);
    buffer_add_u32(&message, id);
    buffer_add(&message, body.data, body.size);
    bool alive = true;
    for (size_t i = 0; i < message.size; i++)
        alive = rig_feed(&rig, message.data + i, 1);
    buffer_free(&message);
    buffer_free(&body);
    return alive;
}

static bool reply_status(uint32_t id, uint32_t status, const char *text)
{
    buffer_add_u32(&body, status);
    if (text)
        add_text(text);
    return reply_with(WIRE_STATUS, id);
}

static void greet(const char *extension)
{
    if (extension) {
        add_text(extension);
        add_text("1");
    }
    assert_true(reply_with(WIRE_VERSION, 3));
}

static void expect_failure(hawser_code code, const char *words)
{
    const hawser_error *error = sftp_session_error(rig.session);
    assert_non_null(error);
    assert_int_equal(error->code, code);
    assert_non_null(strstr(error->message, words));
}

static int open_rig(void **state)
{
    (void)state;
    rig_open(&rig, client);
    return 0;
}

static int close_rig(void **state)
{
    (void)state;
    rig_close(&rig);
    return 0;
}

TEST(requests_follow_init_at_once_and_complete_in_any_order)
{
    static const char expected[] = "\0\0\0\5\1\0\0\0\3"
                                   "\0\0\0\12\15\0\0\0\0\0\0\0\1a";
    struct probe removal, read;
    sftp_remove(rig.session, fresh(&removal), "a");
    char sent[sizeof expected - 1];
    assert_int_equal(rig.session->output.size, sizeof sent);
    byte_queue_peek(&rig.session->output, sent, sizeof sent);
    assert_memory_equal(sent, expected, sizeof sent);

    sftp_read(rig.session, fresh(&read), &handle, 0, 10);
    assert_int_equal(sftp_session_pending_bytes(rig.session), 10);
    assert_true(rig_feed(&rig, "Last login: today\n\0\0", 20));
    greet(NULL);
    add_text("short");
    assert_true(reply_with(WIRE_DATA, 1));
    assert_string_equal(read.data, "short");
    assert_int_equal(removal.completions, 0);
    assert_true(reply_status(0, SFTP_OK, NULL));
    assert_int_equal(removal.completions + read.completions, 2);
    assert_int_equal(sftp_session_pending(rig.session) + sftp_session_pending_bytes(rig.session),
                     0);
}

TEST(an_extension_waits_for_version_and_keeps_its_place)
{
    struct probe absent, offered, behind;
    size_t init_bytes = rig.session->output.size;
    sftp_fsync(rig.session, fresh(&absent), &handle);
    sftp_posix_rename(rig.session, fresh(&offered), "a", "b");
    sftp_remove(rig.session, fresh(&behind), "a");
    assert_int_equal(rig.session->output.size, init_bytes);
    greet("posix-rename@openssh.com");
    assert_int_equal(absent.error.code, HAWSER_E_UNSUPPORTED);
    char sent[200];
    size_t size = byte_queue_peek(&rig.session->output, sent, sizeof sent);
    assert_null(memmem(sent, size, "fsync", 5));
    assert_non_null(memmem(sent, size, "posix-rename", 12));
    assert_int_equal(sent[size - 10], WIRE_REMOVE);
    rig_close(&rig);
    assert_true(offered.lost && behind.lost);
}

static bool has_sent(const char *bytes, size_t size)
{
    char sent[1000];
    return memmem(sent, byte_queue_peek(&rig.session->output, sent, sizeof sent), bytes, size);
}

TEST(links_made_at_any_point_of_the_trial_go_in_the_order_that_it_finds)
{
    struct probe before, during, after;
    greet(NULL);
    sftp_symlink(rig.session, fresh(&before), "A", "a");
    assert_true(reply_status(1, SFTP_OK, NULL));
    assert_true(reply_status(2, SFTP_OK, NULL));
    sftp_symlink(rig.session, fresh(&during), "B", "b");
    assert_true(reply_status(3, SFTP_NO_SUCH_FILE, NULL));
    sftp_symlink(rig.session, fresh(&after), "C", "c");
    assert_true(has_sent("a\0\0\0\1A", 6));
    assert_true(has_sent("b\0\0\0\1B", 6));
    assert_true(has_sent("c\0\0\0\1C", 6));
    rig_close(&rig);
}

TEST(a_trial_link_that_both_removals_claim_proves_no_order)
{
    struct probe link;
    greet(NULL);
    sftp_symlink(rig.session, fresh(&link), "A", "a");
    for (uint32_t id = 1; id <= 3; id++)
        assert_true(reply_status(id, SFTP_OK, NULL));
    assert_int_equal(link.error.code, HAWSER_E_UNSUPPORTED);
}

TEST(limits_are_asked_for_and_bounded)
{
    greet("limits@openssh.com");
    const struct sftp_server *server = sftp_session_server(rig.session);
    assert_false(server->settled);
    assert_int_equal(server->max_read_bytes, 32768);
    const uint64_t limits[] = {0, UINT64_MAX, 0, 7};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        buffer_add_u64(&body, limits[i]);
    assert_true(reply_with(WIRE_EXTENDED_REPLY, 0));
    assert_true(server->settled);
    assert_int_equal(server->max_read_bytes, SFTP_MAX_DATA_BYTES);
    assert_int_equal(server->max_write_bytes, 32768);
    assert_int_equal(server->max_handles, 7);
}

TEST(statuses_become_codes_and_safe_sentences)
{
    static const struct {
        uint32_t status;
        hawser_code code;
        const char *text, *message;
    } cases[] = {
        {2, HAWSER_E_NOT_FOUND, "No such file", "no such file or folder"},
        {3, HAWSER_E_PERMISSION, "\033[2Jbad", "permission denied (\\x1b[2Jbad)"},
        {4, HAWSER_E_NO_SPACE, "No space left on device",
         "the server says \"No space left on device\""},
        {1, HAWSER_E_IO, NULL, "end of file"},
        {15, HAWSER_E_NO_SPACE, "", "the quota is used up"},
        {900, HAWSER_E_IO, NULL, "the server failed with status 900"},
    };
    greet(NULL);
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        struct probe probe;
        sftp_remove(rig.session, fresh(&probe), "a");
        assert_true(reply_status(i, cases[i].status, cases[i].text));
        assert_int_equal(probe.error.code, cases[i].code);
        assert_string_equal(probe.error.message + strlen("box: cannot do it: "), cases[i].message);
    }
}

TEST(a_reply_that_does_not_fit_fails_the_session)
{
    static const struct {
        uint8_t type;
        uint32_t id;
        const char *bytes;
        size_t size;
    } cases[] = {
        {WIRE_DATA, 0, "\0\0\0\3abc", 7}, /* longer than asked */
        {WIRE_DATA, 0, "\0\0\0\2a", 5},   /* longer than its message */
        {WIRE_DATA, 0, "", 0},            /* cut short */
        {WIRE_STATUS, 0, "\0\0\0\0", 4},  /* success with no data */
        {WIRE_HANDLE, 0, "\0\0\0\1h", 5}, /* the wrong type */
        {WIRE_STATUS, 9, "\0\0\0\1", 4},  /* not asked for */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        greet(NULL);
        struct probe probe;
        sftp_read(rig.session, fresh(&probe), &handle, 0, 2);
        buffer_add(&body, cases[i].bytes, cases[i].size);
        assert_false(reply_with(cases[i].type, cases[i].id));
        assert_true(probe.lost && probe.completions == 1);
        assert_int_equal(probe.error.code, HAWSER_E_PROTOCOL);
        rig_close(&rig);
        rig_open(&rig, client);
    }
}

TEST(a_huge_message_is_refused_by_its_head)
{
    greet(NULL);
    assert_false(rig_feed(&rig, "\0\100\0\1\145\0\0\0\0", 9));
    expect_failure(HAWSER_E_PROTOCOL, "4 MiB");
}

TEST(endless_noise_is_refused)
{
    static char noise[SFTP_MAX_NOISE_BYTES + 16];
    memset(noise, 'y', sizeof noise);
    assert_false(rig_feed(&rig, noise, sizeof noise));
    expect_failure(HAWSER_E_LIMIT, "start-up files");
}

TEST(a_drip_trips_the_rate_guard_and_a_slow_link_does_not)
{
    static const char bytes[8000] = "\0\20\0\0\147";
    greet(NULL);
    for (int second = 0; second < 80; second++) {
        assert_true(rig_feed(&rig, bytes, sizeof bytes));
        rig.session->partial_since_ms -= 1000;
    }
    int seconds = 0;
    for (; rig_feed(&rig, bytes, 1); seconds++)
        rig.session->partial_since_ms -= 1000;
    assert_in_range(seconds, 30, 91);
    expect_failure(HAWSER_E_GUARD, "sftp-rate");
}

static struct buffer names;
static hawser_error listing_error;
static int listings_done;

static void on_entry(void *user, const struct sftp_entry *entry)
{
    (void)user;
    buffer_printf(&names, "%s;", entry->name);
}

static void on_listed(void *user, const hawser_error *error)
{
    (void)user;
    listing_error = error ? *error : (hawser_error){0};
    listings_done++;
}

/* Leaves READDIRs 1 and 2 in flight. */
static struct sftp_listing *open_listing(void)
{
    static const struct sftp_listing_type type = {on_entry, on_listed};
    buffer_free(&names);
    listings_done = 0;
    greet(NULL);
    struct sftp_listing *listing = sftp_listing_start(rig.session, "d", &type, NULL);
    add_text("h");
    assert_true(reply_with(WIRE_HANDLE, 0));
    return listing;
}

/* In `list`, ';' ends each name and '0' stands for NUL. */
static void reply_names(uint32_t id, uint32_t count, const char *list)
{
    buffer_add_u32(&body, count);
    for (; *list; list++) {
        buffer_add_u32(&body, (uint32_t)strcspn(list, ";"));
        for (; *list != ';'; list++)
            buffer_add_u8(&body, *list == '0' ? 0 : (uint8_t)*list);
        add_text("");
        buffer_add_u32(&body, 0);
    }
    assert_true(reply_with(WIRE_NAME, id));
}

TEST(a_listing_leaves_out_hostile_names_and_takes_replies_behind_its_end)
{
    open_listing();
    assert_true(reply_status(2, SFTP_EOF, NULL));
    assert_int_equal(listings_done, 0);
    reply_names(1, 8, ".;..;a;../x;/etc;;..0b;z;");
    assert_string_equal(names.data, "a;z;");
    assert_int_equal(listings_done, 1);
    assert_int_equal(listing_error.code, HAWSER_E_PROTOCOL);
    assert_non_null(strstr(listing_error.message, "4 names"));
}

TEST(a_failed_readdir_behind_the_end_still_fails_the_listing)
{
    open_listing();
    assert_true(reply_status(2, SFTP_EOF, NULL));
    assert_true(reply_status(1, SFTP_FAILURE, NULL));
    assert_int_equal(listing_error.code, HAWSER_E_IO);
}

TEST(a_paused_listing_asks_no_more_and_ends_with_its_session)
{
    struct sftp_listing *listing = open_listing();
    sftp_listing_pause(listing, true);
    reply_names(1, 1, "a;");
    reply_names(2, 1, "b;");
    assert_int_equal(rig.session->sent.count, 0);
    sftp_listing_pause(listing, false);
    assert_true(sftp_session_run(rig.session));
    uint32_t asked = (uint32_t)rig.session->sent.count;
    assert_true(asked >= 2);
    sftp_listing_pause(listing, true);
    for (uint32_t i = 0; i < asked; i++)
        reply_names(3 + i, 1, "c;");
    rig_close(&rig);
    assert_int_equal(listings_done, 1);
    assert_int_equal(listing_error.code, HAWSER_E_CANCELLED);
    buffer_free(&names);
}

static void expect_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

TEST(paths_split_and_join)
{
    static const char *const cases[][3] = {
        {"a/b", "a", "b"}, {"a//b//", "a", "b"}, {"/a", "/", "a"}, {"a", ".", "a"}, {"/", "/", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_text(path_folder(cases[i][0]), cases[i][1]);
        expect_text(path_name(cases[i][0]), cases[i][2]);
    }
    expect_text(path_relative("/a/bc/./d/../e", "/a/b//f"), "../../b/f");
    expect_text(path_relative("/a", "/../a/"), ".");
    expect_text(path_join("/", "a"), "/a");
    expect_text(path_join("", "a"), "a");
    assert_string_equal(sftp_plain_path("~//a", true), "a");
    assert_string_equal(sftp_plain_path("~", true), ".");
    assert_string_equal(sftp_plain_path("a*", false), "a*");
    assert_null(sftp_plain_path("~ann", false));
}

TEST(braces_and_wildcards_follow_the_shell)
{
    struct strings out = {0};
    assert_int_equal(glob_alternatives("{x}{a,b{1,2},\\,}{", 9, &out), HAWSER_OK);
    assert_int_equal(out.count, 4);
    assert_true(strings_contain(&out, "{x}b2{") && strings_contain(&out, "{x}\\,{"));
    strings_free(&out);
    struct buffer bomb = {0};
    for (int i = 0; i < 60; i++)
        buffer_add_text(&bomb, "{a,b}");
    assert_int_equal(glob_alternatives(bomb.data, 1024, &out), HAWSER_E_LIMIT);
    strings_free(&out);
    buffer_free(&bomb);

    assert_true(glob_matches("caf?", "caf\xc3\xa9") && glob_matches("a*", "a\xff"));
    assert_false(glob_matches("*", ".hidden"));
    assert_false(glob_has_wildcard("a\\*", 3));
}

#define ON_RIG(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_RIG(requests_follow_init_at_once_and_complete_in_any_order),
        ON_RIG(an_extension_waits_for_version_and_keeps_its_place),
        ON_RIG(links_made_at_any_point_of_the_trial_go_in_the_order_that_it_finds),
        ON_RIG(a_trial_link_that_both_removals_claim_proves_no_order),
        ON_RIG(limits_are_asked_for_and_bounded),
        ON_RIG(statuses_become_codes_and_safe_sentences),
        ON_RIG(a_reply_that_does_not_fit_fails_the_session),
        ON_RIG(a_huge_message_is_refused_by_its_head),
        ON_RIG(endless_noise_is_refused),
        ON_RIG(a_drip_trips_the_rate_guard_and_a_slow_link_does_not),
        ON_RIG(a_listing_leaves_out_hostile_names_and_takes_replies_behind_its_end),
        ON_RIG(a_failed_readdir_behind_the_end_still_fails_the_listing),
        ON_RIG(a_paused_listing_asks_no_more_and_ends_with_its_session),
        cmocka_unit_test(paths_split_and_join),
        cmocka_unit_test(braces_and_wildcards_follow_the_shell),
    };
    if (hawser_client_new(NULL, &client, NULL))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hawser_client_free(client);
    return failures;
}
