/* Meters what the peer can cheaply make us do after the login. A trip ends the connection, since
 * closing a channel does not stop a peer sending on it. */
#include "base/guard.h"
#include "connection/wire.h"

#include <libssh/server.h>

enum {
    /* Go's server adjusts the window after each read, and reads an SFTP request in two. */
    BYTES_FOR_AN_ADJUST = 4,
    /* Credit cannot be saved up for a flood. It lasts this long once packets draw on it, and what
     * is left covers only what may still be in flight. */
    CREDIT_LASTS_MS = 400,
    MAX_OLD_CREDIT = 512,
    CREDIT_FOR_EACH_CHANNEL = 4,
    /* Packets that may be waiting in libssh's queue of messages to turn out wanted. */
    MAX_UNSORTED_PACKETS = 4096,
    /* A longer gap is an outage, which is for the keepalives to judge. */
    MAX_GAP_MS = 15000,
    /* Traffic that makes a key exchange believable. Some carries over: under a RekeyLimit below a
     * packet's size, even a window adjust between two full packets gets keys of its own. */
    REKEY_WORTH_BYTES = 256,
    MAX_REKEYS_SAVED = 16,
    PACKETS_IN_A_REKEY = 4,
};

static void trip(struct connection *connection, hawser_guard guard)
{
    hawser_error error;
    guard_error(&error, connection->options, guard, HAWSER_SCOPE_CONNECTION,
                connection->route->name);
    connection_lose(connection, &error);
}

void guards_hit(struct connection *connection, hawser_guard guard)
{
    if (hawser_rate_window_hit(&connection->guards.meters[guard], connection->now_ms) &&
        !connection->lost)
        trip(connection, guard);
}

void guards_expect(struct connection *connection, size_t packets)
{
    connection->guards.credit += packets;
}

void guards_sent(struct connection *connection, size_t bytes)
{
    connection->guards.rekey_credit_bytes += bytes;
    guards_expect(connection, 1 + bytes / BYTES_FOR_AN_ADJUST);
}

/* Replies that an outage has held up come all at once, so credit ages only while they come. */
static void age_credit(struct connection *connection)
{
    struct guards *guards = &connection->guards;
    if (connection->now_ms - guards->aged_ms < CREDIT_LASTS_MS + connection->round_trip_us / 1000)
        return;
    guards->aged_ms = connection->now_ms;
    guards->old_credit =
        guards->credit + MIN(guards->old_credit,
                             MAX_OLD_CREDIT + CREDIT_FOR_EACH_CHANNEL * connection->strands.count);
    guards->credit = 0;
}

/* Returns what it does not cover. */
static uint64_t spend(uint64_t *credit, uint64_t cost)
{
    uint64_t covered = MIN(*credit, cost);
    *credit -= covered;
    return cost - covered;
}

/* Any byte is a sign of life, so a peer could otherwise drip one packet for ever. */
static void check_pace(struct connection *connection)
{
    struct guards *guards = &connection->guards;
    uint64_t bytes = connection->socket_counter.in_bytes - guards->paced_bytes;
    uint64_t packets = connection->packet_counter.in_packets;
    if (!bytes)
        return;
    uint64_t waited_ms =
        guards->unfinished ? MIN(connection->now_ms - guards->paced_ms, MAX_GAP_MS) : 0;
    bool wanted = !guards->rekeying || packets - guards->rekey_began_packets < PACKETS_IN_A_REKEY;
    guards->unfinished = guards->rekeying || packets == guards->paced_packets;
    guards->paced_bytes += bytes;
    guards->paced_packets = packets;
    guards->paced_ms = connection->now_ms;
    if (!guards->unfinished)
        hawser_rate_floor_reset(&guards->pace);
    else if (hawser_rate_floor_record(&guards->pace, wanted ? bytes : 0, waited_ms))
        trip(connection, HAWSER_GUARD_HANDSHAKE_RATE);
}

/* We stop watching for input once replies pile up, but libssh reads whenever it tries to write. */
static void check_backlog(struct connection *connection)
{
    const hawser_client_options *options = connection->options;
    if (!connection->lost && send_backlog_bytes(connection) >
                                 options->high_water_bytes + options->quantum_bytes + 2 * MIB)
        connection_lose_because(connection, HAWSER_E_PROTOCOL,
                                "the server keeps sending requests, and does not read the replies");
}

void guards_count_strays(struct connection *connection)
{
    struct guards *guards = &connection->guards;
    uint64_t strays = stray_packets(connection) - guards->strays_counted;
    bool sorted = connection->in.drained == connection->packet_counter.in_packets;
    check_pace(connection);
    if (!strays || (!sorted && strays < MAX_UNSORTED_PACKETS))
        return;
    check_backlog(connection);
    age_credit(connection);
    guards->strays_counted += strays;
    strays = spend(&guards->credit, spend(&guards->old_credit, strays));
    for (; strays && !connection->lost; strays--)
        guards_hit(connection, HAWSER_GUARD_IDLE_PACKETS);
}

/* libssh shows only keepalives here. It refuses the other global requests unseen. */
static void on_global_request(ssh_session session, ssh_message message, void *user)
{
    (void)session;
    guards_hit(user, HAWSER_GUARD_GLOBAL_REQUESTS);
    ssh_message_global_request_reply_success(message, 0);
}

/* libssh reports the progress of every key exchange as it does the first's, ending with 1. */
static void on_progress(void *user, float progress)
{
    struct connection *connection = user;
    if (!connection->guards.rekeying)
        connection->guards.rekey_began_packets = connection->packet_counter.in_packets;
    connection->guards.rekeying = progress < 1;
    if (connection->guards.rekeying)
        return;
    uint64_t *credit = &connection->guards.rekey_credit_bytes;
    if (spend(credit, REKEY_WORTH_BYTES))
        guards_hit(connection, HAWSER_GUARD_REKEYS);
    *credit = MIN(*credit, (uint64_t)MAX_REKEYS_SAVED * REKEY_WORTH_BYTES);
    guards_expect(connection, PACKETS_IN_A_REKEY);
}

void guards_init(struct connection *connection)
{
    for (size_t i = 0; i < COUNT_OF(connection->guards.meters); i++)
        connection->guards.meters[i] = guard_window(connection->options, (hawser_guard)i);
    connection->guards.pace = guard_floor(connection->options, HAWSER_GUARD_HANDSHAKE_RATE);
    connection->callbacks = (struct ssh_callbacks_struct){
        .size = sizeof connection->callbacks,
        .userdata = connection,
        .connect_status_function = on_progress,
        .global_request_function = on_global_request,
    };
    ssh_set_callbacks(connection->session, &connection->callbacks);
}
