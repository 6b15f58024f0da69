/* The bounded pass: read, advance opens, give each ready channel a turn, write, advance opens
 * again, flush and re-arm. */
#include "base/linux.h"
#include "channel/watch.h"
#include "connection/wire.h"

/* Replies to the peer's own requests are queued whether or not it reads them. */
static bool may_read(struct connection *connection)
{
    return !connection->in.jams &&
           send_backlog_bytes(connection) <
               connection->options->high_water_bytes + connection->options->quantum_bytes;
}

/* Reads until one stream has a quantum, so that many streams too get their bytes in large pieces.
 * Whatever is left in the socket wakes the next pass. */
static void read_packets(struct connection *connection)
{
    uint64_t before = connection->socket_counter.in_bytes;
    bool more = true;
    connection->in.pass++;
    connection->in.sated = false;
    while (more && !connection->in.sated && !connection->lost && may_read(connection)) {
        if (connection->socket_counter.in_bytes - before >=
                connection->options->receive_allowance_bytes ||
            now_us() >= connection->pass_ends_us)
            break;
        more = receive_once(connection);
    }
    /* Before 10.1, sshd leaves Nagle's delay on until a session starts. */
    if (!connection->sessions.nodelay && connection->socket_counter.in_bytes != before)
        linux_acknowledge_now(connection->fd);
}

static void advance_opens(struct connection *connection)
{
    if (!connection->lost && stray_packets(connection) != connection->in.strays_looked) {
        connection->in.strays_looked = stray_packets(connection);
        replies_look(connection);
        listeners_advance(connection);
        send_recheck_windows(connection);
        if (!receive_drain(connection))
            task_wake(&connection->task);
    }
    if (!connection->lost)
        sessions_advance(connection);
}

static void give_turns(struct connection *connection)
{
    for (size_t turns = connection->ready.count; turns && !connection->lost; turns--) {
        struct node *node = list_pop(&connection->ready);
        if (!node)
            break;
        strand_turn(CONTAINER_OF(node, struct strand, ready));
        if (now_us() >= connection->pass_ends_us)
            break;
    }
}

/* A queued message may point at its channel, so none is freed while there is one. */
static void free_finished(struct connection *connection)
{
    if (!connection->finished.first || connection->lost || !receive_drain(connection))
        return;
    LIST_EACH (node, &connection->finished)
        strand_free(CONTAINER_OF(node, struct strand, filed));
}

static void flush(struct connection *connection)
{
    if (!connection->lost && send_pending(connection))
        receive_once(connection);
}

static void rearm(struct connection *connection)
{
    connection->life.was_congested = send_pending(connection);
    watch_want(connection->watch, (may_read(connection) ? WATCH_READ : 0) |
                                      (connection->life.was_congested ? WATCH_WRITE : 0));
    batching_begin(connection);
    bool can_send =
        (connection->out.small.first || connection->out.bulk.first) && !send_congested(connection);
    if (connection->ready.first || connection->finished.first || can_send ||
        stray_packets(connection) != connection->in.strays_looked)
        task_wake(&connection->task);
}

/* Each stage has a slice of its own, so that heavy input cannot keep the output waiting. */
static void begin_stage(struct connection *connection)
{
    uint64_t now = now_us();
    connection->now_ms = now / 1000;
    connection->pass_ends_us = now + connection->options->slice_us;
}

void pass_run(struct connection *connection)
{
    unsigned events = watch_take(connection->watch);
    begin_stage(connection);
    if (batching_end(connection) || events & WATCH_READ)
        read_packets(connection);
    if (events & WATCH_WRITE)
        flush(connection);

    begin_stage(connection);
    advance_opens(connection);
    give_turns(connection);
    begin_stage(connection);
    send_turns(connection);
    advance_opens(connection);
    free_finished(connection);

    receive_check_jam(connection);
    life_check(connection);
    flush(connection);
    guards_count_strays(connection);
    if (connection->in.data_came)
        connection->activity->busy_ms = connection->now_ms;
    connection->in.data_came = false;
    if (connection_alive(connection))
        rearm(connection);
}
