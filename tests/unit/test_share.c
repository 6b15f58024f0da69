#include "support/unit.h"

#include "share/request_meter.h"
#include "share/table.h"

#include <sys/socket.h>
#include <unistd.h>

struct pair {
    struct wire near, far;
};

static int open_pair(void **state)
{
    int ends[2];
    struct pair *pair = *state = calloc(1, sizeof *pair);
    if (!pair || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return -1;
    pair->near.fd = ends[0];
    pair->far.fd = ends[1];
    return 0;
}

static void close_wire(struct wire *wire)
{
    if (wire->fd >= 0)
        close(wire->fd);
    wire_clear(wire);
}

static int close_pair(void **state)
{
    struct pair *pair = *state;
    close_wire(&pair->near);
    close_wire(&pair->far);
    free(pair);
    return 0;
}

static struct message next(struct pair *pair)
{
    struct message message;
    do {
        assert_false(pair->near.broken || pair->far.broken);
        wire_flush(&pair->near);
        pair->far.readable = true;
    } while (!wire_receive(&pair->far, &message));
    return message;
}

TEST(streams_of_any_size_arrive_whole_and_in_order)
{
    struct pair *pair = *state;
    static unsigned char bytes[MESSAGE_MAX_BYTES + 77];
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)draw(&seed, 256);
    for (uint32_t id = 0; id < 60; id++) {
        size_t size = id ? 1 + draw(&seed, (size_t)1 << draw(&seed, 21)) : sizeof bytes;
        struct byte_queue queue = {0};
        assert_true(byte_queue_add(&queue, bytes, size));
        wire_send_stream(&pair->near, MESSAGE_OUTPUT, id, &queue);
        wire_send(&pair->near, MESSAGE_PING, id, NULL);
        size_t at = 0;
        for (struct message message; (message = next(pair)).type != MESSAGE_PING;) {
            assert_int_equal(message.id, id);
            assert_memory_equal(message.body.at, bytes + at, message.body.left);
            at += message.body.left;
        }
        assert_int_equal(at, size);
    }
}

TEST(each_descriptor_is_there_with_its_message)
{
    struct pair *pair = *state;
    for (unsigned char id = 0; id < 40; id++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        assert_int_equal(write(ends[1], &id, 1), 1);
        close(ends[1]);
        wire_send_fd(&pair->near, ends[0]);
        wire_send(&pair->near, MESSAGE_CALL, id, NULL);
    }
    for (int count = 0; count < 40; count++) {
        struct message message = next(pair);
        int fd = wire_take_fd(&pair->far);
        unsigned char id;
        assert_int_equal(read(fd, &id, 1), 1);
        assert_int_equal(id, message.id);
        close(fd);
    }
    assert_int_equal(wire_take_fd(&pair->far), -1);
}

TEST(last_words_are_read_after_a_write_has_failed)
{
    struct pair *pair = *state;
    wire_send(&pair->near, MESSAGE_FACTS, 7, NULL);
    wire_flush(&pair->near);
    close_wire(&pair->near);
    wire_send(&pair->far, MESSAGE_PING, 0, NULL);
    wire_flush(&pair->far);
    struct message message;
    assert_true(wire_await(&pair->far, &message, (struct patience){.cancel_fd = -1}));
    assert_int_equal(message.id, 7);
    assert_false(wire_await(&pair->far, &message, (struct patience){.cancel_fd = -1}));
    assert_true(pair->far.broken);
}

TEST(message_past_the_limit_is_refused_at_its_header)
{
    struct pair *pair = *state;
    struct message message;
    assert_int_equal(write(pair->near.fd, "\n\0\0\0\1\0\x40\0\1", WIRE_HEADER_BYTES),
                     WIRE_HEADER_BYTES);
    assert_false(wire_await(&pair->far, &message, (struct patience){.cancel_fd = -1}));
    assert_true(pair->far.broken);
}

TEST(tables_at_both_ends_agree_and_old_ids_find_nothing)
{
    struct table picking = {0}, following = {0};
    uint32_t ids[300] = {0};
    unsigned seed = 2;
    for (int step = 0; step < 50000; step++) {
        uint32_t *id = &ids[draw(&seed, COUNT_OF(ids))], old = *id;
        if (old) {
            assert_ptr_equal(table_find(&picking, old), id);
            assert_ptr_equal(table_find(&following, old), id);
            assert_false(table_put(&following, old, ids));
            table_remove(&picking, old);
            table_remove(&following, old);
        }
        *id = draw(&seed, 4) ? table_add(&picking, id) : 0;
        assert_true(!*id || table_put(&following, *id, id));
        assert_null(table_find(&following, old));
    }
    assert_true(following.size <= picking.size && picking.size <= 4 * COUNT_OF(ids));
    table_free(&picking);
    table_free(&following);
}

/* How long a request lasts that brings `bytes` at each reading; 0 if it is never cut off. */
static uint64_t cut_off_after_ms(uint32_t limit, uint64_t bytes, uint64_t step_ms, int readings)
{
    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    options.guards[HAWSER_GUARD_POOL_RATE] = limit;
    struct request_meter meter = {0};
    struct wire wire = {0};
    for (uint64_t now = 1; readings--; now += step_ms, wire.received_bytes += bytes) {
        if (request_meter_read(&meter, &options, &wire, now, NULL))
            return now - 1;
    }
    return 0;
}

TEST(guard_cuts_off_drips_and_silence_only)
{
    assert_int_equal(cut_off_after_ms(1024, 0, 1000, 100), 5000);
    assert_int_equal(cut_off_after_ms(1024, 1, 100, 100), 5000);
    assert_int_equal(cut_off_after_ms(1024, 2000, 1000, 100), 0);
    assert_int_equal(cut_off_after_ms(0, 0, 1000, 100), 0);
    assert_int_equal(cut_off_after_ms(1024, 0, 3600000, 2), 0); /* the pool itself was stopped */
}

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, open_pair, close_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(streams_of_any_size_arrive_whole_and_in_order),
        PAIR_TEST(each_descriptor_is_there_with_its_message),
        PAIR_TEST(last_words_are_read_after_a_write_has_failed),
        PAIR_TEST(message_past_the_limit_is_refused_at_its_header),
        cmocka_unit_test(tables_at_both_ends_agree_and_old_ids_find_nothing),
        cmocka_unit_test(guard_cuts_off_drips_and_silence_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
