/* Global requests: listeners on the server, and the keepalive. libssh has room for one at a time,
 * and any such call made while one is pending only asks after that one. */
#include "connection/wire.h"

#include <libssh/server.h>
#include <uv.h>

/* libssh reads the port that the server chose from whatever packet came last, which on a busy
 * connection is another. So we choose, below the ephemeral ports: if an outgoing IPv4 socket
 * held ours, sshd would bind IPv6 alone and still say yes. */
enum { FIRST_FREE_PORT = 20000, FREE_PORTS = 10000, MAX_BIND_ATTEMPTS = 6 };

/* Any of them may be waiting for its turn to ask. */
static void wake_listeners(struct connection *connection)
{
    LIST_EACH (node, &connection->global.listeners)
        strand_mark_ready(CONTAINER_OF(node, struct strand, filed));
}

void global_probe(struct connection *connection)
{
    if (connection->global.asker)
        return; /* its reply will do */
    /* After a reply, the next call only clears it. */
    uint64_t sent = connection->packet_counter.out_packets;
    ssh_send_keepalive(connection->session);
    if (connection->packet_counter.out_packets == sent && connection_alive(connection))
        ssh_send_keepalive(connection->session);
    connection->global.probe_out = true;
    guards_expect(connection, 1);
}

/* ssh_send_keepalive never says that it was answered, so ask through a call that does. If nothing
 * was pending after all, that one cancels a forward which does not exist. */
bool global_probe_is_over(struct connection *connection)
{
    if (connection->global.probe_out &&
        ssh_channel_cancel_forward(connection->session, "localhost", 0) != SSH_AGAIN) {
        connection->global.probe_out = false;
        wake_listeners(connection);
    }
    return !connection->global.probe_out;
}

static uint16_t choose_port(const struct channel_spec *spec)
{
    uint16_t random = 0;
    if (spec->port)
        return spec->port;
    uv_random(NULL, NULL, &random, sizeof random, 0, NULL);
    return FIRST_FREE_PORT + random % FREE_PORTS;
}

static void on_bind_answered(struct strand *strand, bool bound)
{
    const struct channel_spec *spec = strand->channel ? channel_spec(strand->channel) : NULL;
    if (bound) {
        strand->listening = LISTEN_BOUND;
        strand->facts.state = CHANNEL_OPEN;
        strand->facts.started = true;
        strand->facts_changed = true;
    } else if (!spec || (!spec->port && ++strand->bind_attempts < MAX_BIND_ATTEMPTS)) {
        strand->listening = LISTEN_QUEUED;
    } else {
        strand->facts.bound_port = 0;
        strand_fail(strand, HAWSER_E_BIND,
                    "the server would not listen on port %u; it may be in use or privileged, or "
                    "the server may not allow forwarding",
                    spec->port);
    }
}

/* Sends the strand's request, or asks after it. */
static void ask(struct strand *strand)
{
    struct connection *connection = strand->connection;
    const char *address = strand->bind_address;
    int port = strand->facts.bound_port;
    bool cancelling = strand->listening == LISTEN_CANCELLING;
    int result = cancelling ? ssh_channel_cancel_forward(connection->session, address, port)
                            : ssh_channel_listen_forward(connection->session, address, port, NULL);
    connection->global.asker = result == SSH_AGAIN ? strand : NULL;
    if (result == SSH_AGAIN || !connection_alive(connection))
        return;
    if (cancelling)
        strand_close(strand);
    else
        on_bind_answered(strand, result == SSH_OK);
    wake_listeners(connection);
}

void listener_turn(struct strand *strand)
{
    struct connection *connection = strand->connection;
    bool bound = strand->listening == LISTEN_BOUND;
    bool unwanted = bound ? !strand->channel || channel_wishes(strand->channel).closed
                          : strand->listening == LISTEN_CANCELLING || strand_unwanted(strand);
    if (strand->listening == LISTEN_QUEUED && unwanted) {
        strand_close(strand);
        return;
    }
    if ((bound && !unwanted) || connection->global.asker || !global_probe_is_over(connection))
        return;
    if (!bound) {
        const struct channel_spec *spec = channel_spec(strand->channel);
        if (!strand->bind_address &&
            !(strand->bind_address = strdup(spec->text ? spec->text : ""))) {
            strand_fail(strand, HAWSER_E_NO_MEMORY, "out of memory");
            return;
        }
        strand->facts.bound_port = choose_port(spec);
    }
    strand->listening = bound ? LISTEN_CANCELLING : LISTEN_ASKED;
    guards_expect(connection, 2);
    life_asked(connection);
    ask(strand);
}

void listeners_advance(struct connection *connection)
{
    if (connection->global.asker)
        ask(connection->global.asker);
    else if (connection->global.listeners.first)
        global_probe_is_over(connection);
}

/* Servers differ in how they spell the address, so it only decides between listeners on one port.
 */
struct strand *listener_find(struct connection *connection, const char *address, int port)
{
    struct strand *found = NULL;
    LIST_EACH (node, &connection->global.listeners) {
        struct strand *strand = CONTAINER_OF(node, struct strand, filed);
        if (strand->channel && strand->listening != LISTEN_QUEUED &&
            strand->facts.bound_port == port &&
            (!found || strcmp(strand->bind_address, address) == 0))
            found = strand;
    }
    return found;
}
