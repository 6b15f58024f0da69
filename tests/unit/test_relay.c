/* The relay between a channel and a socket, with the test as the channel's carrier. */
#include "channel/carrier.h"
#include "channel/client.h"
#include "channel/relay.h"
#include "support/unit.h"

#include <sys/socket.h>
#include <unistd.h>

static void delivers_all_that_came_before_the_close(void **state)
{
    (void)state;
    static char bytes[MIB];
    hawser_client *client = NULL;
    struct worker *worker = NULL;
    int pair[2];
    assert_int_equal(hawser_client_new(NULL, &client, NULL), HAWSER_OK);
    assert_int_equal(client_home(client, &worker, NULL), HAWSER_OK);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);

    struct channel *channel =
        channel_new_unowned(&(struct channel_spec){.kind = CHANNEL_TCP}, client);
    assert_true(channel_receive(channel, CHANNEL_OUTPUT, bytes, sizeof bytes));
    channel_report(
        channel, &(struct channel_facts){.state = CHANNEL_CLOSED, .started = true, .ended = true});
    assert_true(relay_start(worker, channel, pair[0]));

    size_t total = 0;
    for (ssize_t got; (got = read(pair[1], bytes, 4 * KIB)) > 0;)
        total += (size_t)got;
    close(pair[1]);
    hawser_client_free(client);
    assert_int_equal(total, sizeof bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(delivers_all_that_came_before_the_close)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
