/* Meters what the peer can cheaply make us do after the login. A trip ends the connection, since
 * closing a channel does not stop a peer sending on it. */
#include "base/guard.h"
#include "connection/wire.h"

#include <libssh/server.h>

enum {
    /* Credit cannot be saved up for a flood: it covers only what may still be in flight. */
    MAX_CREDIT = 2048,
    CREDIT_FOR_EACH_CHANNEL = 4,
    /* Traffic since the last key exchange that makes another believable. */
    REKEY_WORTH_BYTES = 256,
    PACKETS_IN_A_REKEY = 4,
};

void guards_hit(struct connection *connection, hawser_guard guard)
{
    if (!hawser_rate_window_hit(&connection->guards.meters[guard], connection->now_ms) ||
        connection->lost)
        return;
    hawser_error error;
    guard_error(&error, connection->options, guard, HAWSER_SCOPE_CONNECTION,
                connection->route->name);
    connection_lose(connection, &error);
}

void guards_expect(struct connection *connection, size_t packets)
{
    connection->guards.credit =
        MIN(connection->guards.credit + packets,
            MAX_CREDIT + CREDIT_FOR_EACH_CHANNEL * connection->strands.count);
}

void guards_count_strays(struct connection *connection)
{
    struct guards *guards = &connection->guards;
    uint64_t strays = stray_packets(connection) - guards->strays_counted;
    uint64_t covered = MIN(strays, guards->credit);
    guards->strays_counted += strays;
    guards->credit -= covered;
    for (strays -= covered; strays && !connection->lost; strays--)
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
    if (progress < 1)
        return;
    if (connection->guards.bytes_since_rekey < REKEY_WORTH_BYTES)
        guards_hit(connection, HAWSER_GUARD_REKEYS);
    connection->guards.bytes_since_rekey = 0;
    guards_expect(connection, PACKETS_IN_A_REKEY);
}

void guards_init(struct connection *connection)
{
    for (size_t i = 0; i < COUNT_OF(connection->guards.meters); i++)
        connection->guards.meters[i] = guard_window(connection->options, (hawser_guard)i);
    connection->callbacks = (struct ssh_callbacks_struct){
        .size = sizeof connection->callbacks,
        .userdata = connection,
        .connect_status_function = on_progress,
        .global_request_function = on_global_request,
    };
    ssh_set_callbacks(connection->session, &connection->callbacks);
}
