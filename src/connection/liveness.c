/* Finds a dead peer. Silence is counted in ticks of our own timer rather than in time, so a process
 * that was stopped, or a machine that slept, asks the peer before it condemns it. */
#include "connection/wire.h"

enum {
    TICKS_TO_TIMEOUT = 4,
    RECENT_MS = 5000,
    /* After an open or a request with nothing heard since: send a keepalive, which is owed at once
     * even if the other is not; then stop taking new work. */
    PROBE_AFTER_MS = 1000,
    DOUBT_AFTER_MS = 2000,
};

static void listen_for_life(struct connection *connection)
{
    const struct ssh_counter_struct *counter = &connection->socket_counter;
    /* A keepalive may be stuck behind our own data. A full socket that drains is an answer too. */
    bool drained =
        connection->life.was_congested && counter->out_bytes != connection->life.bytes_out;
    if (counter->in_bytes != connection->life.bytes_in || drained || connection->in.jams) {
        connection->life.heard_ms = connection->now_ms;
        connection->life.tick_ms = connection->now_ms;
        connection->life.silent_ticks = 0;
        connection->life.asked_ms = 0;
        connection->life.probed = false;
        connection->life.doubtful = false;
    }
    if (drained)
        connection->life.congested_ms = connection->now_ms;
    connection->life.bytes_in = counter->in_bytes;
    connection->life.bytes_out = counter->out_bytes;
}

void life_asked(struct connection *connection)
{
    listen_for_life(connection);
    if (!connection->life.asked_ms)
        connection->life.asked_ms = connection->now_ms;
}

static void probe(struct connection *connection)
{
    connection->life.probed = true;
    connection->life.asked_ms = connection->now_ms;
    global_probe(connection);
    task_wake(&connection->task); /* the answer may have come inside that call */
}

bool life_recently_heard(struct connection *connection)
{
    listen_for_life(connection);
    if (connection->now_ms - connection->life.heard_ms <= RECENT_MS)
        return true;
    if (!connection->life.probed)
        probe(connection);
    return false;
}

static void check_answer(struct connection *connection)
{
    if (!connection->life.asked_ms)
        return;
    uint64_t due_ms = connection->life.asked_ms + connection->round_trip_us / 250 +
                      (connection->life.probed ? DOUBT_AFTER_MS : PROBE_AFTER_MS);
    if (connection->now_ms < due_ms) {
        task_wake_by(&connection->task, due_ms);
    } else if (!connection->life.probed) {
        probe(connection);
    } else {
        connection->life.doubtful = true;
        sessions_give_back(connection, PLACEMENT_WAITED);
    }
}

static void check_silence(struct connection *connection)
{
    const hawser_route *route = connection->route;
    uint64_t interval_ms = route->alive_interval_ms
                               ? route->alive_interval_ms
                               : connection->options->silence_timeout_ms / TICKS_TO_TIMEOUT;
    unsigned ticks = route->alive_interval_ms ? route->alive_count_max + 1 : TICKS_TO_TIMEOUT;
    if (!interval_ms)
        return;
    connection->life.tick_ms = MAX(connection->life.tick_ms, connection->life.heard_ms);
    if (connection->now_ms >= connection->life.tick_ms + interval_ms) {
        connection->life.tick_ms = connection->now_ms;
        /* As in ssh, a ServerAliveCountMax of 0 never gives up. */
        if (++connection->life.silent_ticks >= ticks && ticks > 1) {
            connection_lose_because(
                connection, HAWSER_E_CONNECTION_LOST,
                "the server has answered nothing for %.3g s; check the network, "
                "or change ServerAliveInterval",
                (double)(interval_ms * ticks) / 1000);
            return;
        }
        global_probe(connection);
        task_wake(&connection->task);
    }
    task_wake_by(&connection->task, connection->life.tick_ms + interval_ms);
}

/* A server may answer keepalives and nothing else. Time in which data flowed does not count, since
 * the reply may be queued behind it. */
void life_check_reply(struct strand *strand)
{
    struct connection *connection = strand->connection;
    uint32_t timeout_ms = connection->options->silence_timeout_ms;
    if (!timeout_ms || !strand->session || !strand->asking.list || strand->facts.started)
        return;
    uint64_t busy_ms = MAX(connection->activity->busy_ms, connection->life.congested_ms);
    uint64_t due_ms = MAX(strand->asked_us / 1000, busy_ms) + timeout_ms;
    if (connection->in.jams || connection->in.data_came)
        due_ms = connection->now_ms + timeout_ms;
    if (connection->now_ms < due_ms)
        task_wake_by(&strand->task, due_ms);
    else
        connection_lose_because(connection, HAWSER_E_TIMEOUT,
                                "the server has not answered a request for a session in %u s",
                                timeout_ms / 1000);
}

void life_check(struct connection *connection)
{
    if (connection->lost)
        return;
    listen_for_life(connection);
    check_answer(connection);
    check_silence(connection);
}
