/* Shares the socket between the channels that have data to send. libssh accepts any amount, so
 * the bound on its queue is that we write only when it is empty. */
#include "connection/wire.h"

#define SMALL_BYTES (4 * KIB)
/* Two packets: what a keystroke may find ahead of it in libssh. */
#define BESIDE_TERMINAL_BYTES (BYTE_QUEUE_CHUNK_BYTES / 4)

enum { PACKET_OVERHEAD_BYTES = 40 };

/* During a key exchange that we began, writes go to a second queue that the status does not show.
 */
static bool rekey_holds_writes(const struct connection *connection)
{
    return connection->packet_counter.out_bytes < connection->out.owed_bytes;
}

/* libssh does not say how much it has queued, so we count from each time that it is seen empty. */
bool send_pending(struct connection *connection)
{
    bool pending = ssh_get_status(connection->session) & SSH_WRITE_PENDING;
    if (!pending)
        connection->out.at_flush = connection->packet_counter;
    return pending;
}

bool send_congested(struct connection *connection)
{
    return send_pending(connection) || rekey_holds_writes(connection);
}

size_t send_backlog_bytes(struct connection *connection)
{
    const struct ssh_counter_struct *now = &connection->packet_counter;
    const struct ssh_counter_struct *then = &connection->out.at_flush;
    if (!send_pending(connection))
        return 0;
    return now->out_bytes - then->out_bytes +
           (now->out_packets - then->out_packets) * PACKET_OVERHEAD_BYTES;
}

static void queue_up(struct strand *strand, struct list *list)
{
    list_enqueue(list, &strand->sending);
}

void send_offer(struct strand *strand, const struct channel_wishes *wishes)
{
    struct connection *connection = strand->connection;
    size_t size = wishes->unsent + strand->outgoing.size;
    if (size) {
        queue_up(strand, size <= SMALL_BYTES ? &connection->out.small : &connection->out.bulk);
    } else if (wishes->end && !strand->end_sent && !strand->peer_closed) {
        strand->end_sent = true;
        ssh_channel_send_eof(strand->wire);
        channel_sent(strand->channel, 0, true);
        if (strand->facts.ended)
            strand_mark_ready(strand);
    }
}

void send_recheck_windows(struct connection *connection)
{
    LIST_EACH (node, &connection->out.windowless) {
        struct strand *strand = CONTAINER_OF(node, struct strand, sending);
        if (ssh_channel_window_size(strand->wire)) {
            list_remove(node);
            queue_up(strand, &connection->out.bulk);
        }
    }
}

/* Returns what libssh took. That is 0 with the window shut, and during the server's key exchange.
 */
static size_t write_once(struct strand *strand, size_t most)
{
    struct connection *connection = strand->connection;
    size_t size;
    const void *bytes = byte_queue_front(&strand->outgoing, &size);
    size = MIN(MIN(size, most), ssh_channel_window_size(strand->wire));
    if (!size)
        return 0;
    uint64_t owed = MAX(connection->out.owed_bytes, connection->packet_counter.out_bytes);
    int written = ssh_channel_write(strand->wire, bytes, (uint32_t)size);
    if (written < 0 && !strand->peer_closed && connection_alive(connection))
        connection_lose_because(connection, HAWSER_E_CONNECTION_LOST, "cannot write (%s)",
                                ssh_get_error(connection->session));
    if (written <= 0)
        return 0;
    size = (size_t)written;
    connection->out.owed_bytes = owed + size;
    guards_sent(connection, size);
    byte_queue_consume(&strand->outgoing, size);
    return size;
}

static void send_turn(struct strand *strand)
{
    struct connection *connection = strand->connection;
    size_t quantum = connection->options->quantum_bytes, sent = 0, size;
    if (connection->interactive)
        quantum = MIN(quantum, BESIDE_TERMINAL_BYTES);
    if (strand->peer_closed)
        return;
    do {
        if (!strand->outgoing.size)
            channel_take(strand->channel, &strand->outgoing, 1);
        size = write_once(strand, quantum - sent);
        sent += size;
    } while (size && sent < quantum - quantum / 8 && !strand->peer_closed && !connection->lost &&
             !send_congested(connection));
    if (sent)
        channel_sent(strand->channel, sent, false);
    if (connection->lost)
        return;

    struct channel_wishes wishes = channel_wishes(strand->channel);
    if (!size && strand->outgoing.size)
        queue_up(strand, &connection->out.windowless);
    else if (wishes.unsent + strand->outgoing.size)
        queue_up(strand, &connection->out.bulk);
    else
        send_offer(strand, &wishes);
}

static struct strand *sender_of(struct node *node)
{
    list_remove(node);
    return CONTAINER_OF(node, struct strand, sending);
}

void send_turns(struct connection *connection)
{
    /* Small writes go first, and may join a queue that is not yet empty, up to a bound. */
    while (connection->out.small.first && !connection->lost && !rekey_holds_writes(connection) &&
           send_backlog_bytes(connection) < connection->options->quantum_bytes + 16 * SMALL_BYTES)
        send_turn(sender_of(connection->out.small.first));

    for (size_t turns = connection->out.bulk.count;
         turns && connection->out.bulk.first && !connection->lost && !send_congested(connection);
         turns--) {
        send_turn(sender_of(connection->out.bulk.first));
        if (now_us() >= connection->pass_ends_us)
            break;
    }
}
