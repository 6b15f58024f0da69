/* What the peer sends: libssh's callbacks and messages, and holding back a slow channel. */
#include "connection/wire.h"

#include <libssh/server.h>
#include <stdio.h>

/* libssh reads this much for each poll, so less means that the socket is empty. */
enum { LIBSSH_READ_BYTES = 4096, MAX_MESSAGES_AT_ONCE = 256, JAM_NOTICED_MS = 1000 };

/* libssh 0.10 reopens the window whenever a packet comes for a stream that holds little, however
 * much the other holds. So a command with much output and a trickle of errors cannot be held back
 * by its window. Past this much, the only bound left is to stop reading the socket. */
#define JAM_BYTES (16 * MIB)

static void set_jams(struct strand *strand, bool jams)
{
    if (jams != strand->jams)
        strand->connection->in.jams += jams ? 1 : -1U;
    strand->jams = jams;
}

/* A forward's confirmation is found only later, when the connection may be lost. By then its owner
 * has been given something, so it must not be placed again. */
static void note_opened(struct strand *strand)
{
    if (strand->state == STRAND_FORWARD_OPENING)
        strand->facts.started = strand->facts_changed = true;
}

/* Work that has not started may yet move to another channel, so it gets nothing from this one. */
static bool has_reader(const struct strand *strand)
{
    return strand->channel && (strand->facts.started || !strand->session);
}

static void explain(struct strand *strand)
{
    strand->connection->in.explained++;
    strand->facts_changed = true;
    strand_mark_ready(strand);
}

static void hold(struct strand *strand)
{
    size_t held = strand->held[CHANNEL_OUTPUT] + strand->held[CHANNEL_ERRORS];
    bool too_much = held > strand->abandoned_bytes + strand->window.drawn + JAM_BYTES;
    if (has_reader(strand)) {
        channel_set_held(strand->channel, held);
        set_jams(strand, too_much);
    } else if (too_much) {
        connection_lose_because(strand->connection, HAWSER_E_PROTOCOL,
                                "the server keeps sending on a channel that is not in use");
    }
}

static void count_for_pass(struct strand *strand, size_t fresh)
{
    struct connection *connection = strand->connection;
    strand->pass_bytes = fresh + (strand->pass == connection->in.pass ? strand->pass_bytes : 0);
    strand->pass = connection->in.pass;
    connection->in.data_came = true;
    connection->in.sated |= strand->pass_bytes >= connection->options->quantum_bytes;
}

/* `bytes` begins with whatever was left here before. */
static int on_data(ssh_session session, ssh_channel wire, void *bytes, uint32_t size, int is_error,
                   void *user)
{
    (void)session, (void)wire;
    struct strand *strand = user;
    struct connection *connection = strand->connection;
    enum channel_stream stream = is_error ? CHANNEL_ERRORS : CHANNEL_OUTPUT;
    size_t fresh = size - MIN(size, strand->held[stream]);
    window_check_overrun(connection);
    if (connection->lost)
        return 0;
    if (!fresh) {
        guards_hit(connection, HAWSER_GUARD_EMPTY_DATA);
        return 0;
    }
    note_opened(strand);
    connection->in.explained++;
    count_for_pass(strand, fresh);
    connection->guards.rekey_credit_bytes += fresh;

    /* Taking data after our CLOSE would draw a window adjust, which some servers treat as fatal. */
    strand->holding |= !has_reader(strand) || !channel_has_room(strand->channel);
    strand->held[stream] = strand->holding ? size : 0;
    if (window_received(strand, fresh, strand->held[stream]))
        strand_mark_ready(strand);
    if (strand->holding) {
        hold(strand);
        return 0;
    }
    aliasing_avoid(strand, bytes, size);
    if (!channel_receive(strand->channel, stream, bytes, size))
        connection_lose_because(connection, HAWSER_E_NO_MEMORY, "out of memory");
    return (int)size;
}

/* On libssh 0.10 any read reopens the whole window, so one read must take all of a stream. */
static void take_held(struct strand *strand, enum channel_stream stream)
{
    size_t size = strand->held[stream];
    if (!size)
        return;
    struct byte_queue taken = {0};
    void *room = byte_queue_reserve(&taken, size);
    int got = room ? ssh_channel_read_timeout(strand->wire, room, (uint32_t)size,
                                              stream == CHANNEL_ERRORS, 0)
                   : SSH_ERROR;
    byte_queue_commit(&taken, got > 0 ? (size_t)got : 0);
    channel_receive_queue(strand->channel, stream, &taken);
    if (got == (int)size)
        strand->held[stream] = 0;
    else if (connection_alive(strand->connection))
        connection_lose_because(strand->connection, HAWSER_E_NO_MEMORY, "out of memory");
}

void receive_resume(struct strand *strand)
{
    if (!strand->holding || !has_reader(strand) || strand->connection->lost)
        return;
    take_held(strand, CHANNEL_OUTPUT);
    take_held(strand, CHANNEL_ERRORS);
    strand->holding = false;
    window_resumed(strand);
    hold(strand);
}

void receive_forget(struct strand *strand)
{
    strand->abandoned_bytes = strand->held[CHANNEL_OUTPUT] + strand->held[CHANNEL_ERRORS];
    set_jams(strand, false);
}

/* libssh reports the end ahead of held data, and drops that if the connection goes. */
static void note_end(struct strand *strand)
{
    note_opened(strand);
    window_check_overrun(strand->connection);
    receive_resume(strand);
    strand->facts.ended |= !strand->connection->lost;
    explain(strand);
}

static void on_eof(ssh_session session, ssh_channel wire, void *user)
{
    (void)session, (void)wire;
    struct strand *strand = user;
    if (!strand->facts.ended)
        note_end(strand);
}

static void on_close(ssh_session session, ssh_channel wire, void *user)
{
    (void)session, (void)wire;
    struct strand *strand = user;
    if (strand->peer_closed)
        return;
    note_end(strand);
    strand->peer_closed = !strand->connection->lost;
}

static bool first_status(struct strand *strand)
{
    bool first = strand->session && !strand->facts.exited && !strand->facts.signalled;
    if (first)
        explain(strand);
    else
        guards_hit(strand->connection, HAWSER_GUARD_CHANNEL_REQUESTS);
    return first;
}

static void on_exit_status(ssh_session session, ssh_channel wire, int status, void *user)
{
    (void)session, (void)wire;
    struct strand *strand = user;
    if (!first_status(strand))
        return;
    strand->facts.exited = true;
    strand->facts.exit_status = (uint32_t)status;
}

static void on_exit_signal(ssh_session session, ssh_channel wire, const char *name, int core,
                           const char *message, const char *language, void *user)
{
    (void)session, (void)wire, (void)core, (void)message, (void)language;
    struct strand *strand = user;
    if (!first_status(strand))
        return;
    strand->facts.signalled = true;
    snprintf(strand->facts.signal, sizeof strand->facts.signal, "%s", name);
}

static void on_signal(ssh_session session, ssh_channel wire, const char *name, void *user)
{
    (void)session, (void)wire, (void)name;
    guards_hit(((struct strand *)user)->connection, HAWSER_GUARD_CHANNEL_REQUESTS);
}

void receive_set_callbacks(struct strand *strand)
{
    strand->callbacks = (struct ssh_channel_callbacks_struct){
        .size = sizeof strand->callbacks,
        .userdata = strand,
        .channel_data_function = on_data,
        .channel_eof_function = on_eof,
        .channel_close_function = on_close,
        .channel_signal_function = on_signal,
        .channel_exit_status_function = on_exit_status,
        .channel_exit_signal_function = on_exit_signal,
    };
}

/* ssh_message_get hands over a queued message, or else polls once: it reads, runs callbacks and
 * flushes. Returns whether there was a message. */
static bool poll_libssh(struct connection *connection)
{
    ssh_message message = ssh_message_get(connection->session);
    if (!message) {
        connection->in.drained = connection->packet_counter.in_packets;
        connection_alive(connection);
    } else if (ssh_message_type(message) == SSH_REQUEST_CHANNEL_OPEN) {
        forward_incoming(connection, message);
    } else {
        guards_hit(connection, HAWSER_GUARD_CHANNEL_REQUESTS);
        ssh_message_reply_default(message);
        ssh_message_free(message);
    }
    return message != NULL;
}

bool receive_once(struct connection *connection)
{
    uint64_t before = connection->socket_counter.in_bytes;
    return poll_libssh(connection) ||
           connection->socket_counter.in_bytes - before >= LIBSSH_READ_BYTES;
}

bool receive_drain(struct connection *connection)
{
    for (int i = 0; i < MAX_MESSAGES_AT_ONCE && !connection->lost; i++) {
        if (connection->in.drained == connection->packet_counter.in_packets)
            return true;
        poll_libssh(connection);
    }
    return false;
}

void receive_check_jam(struct connection *connection)
{
    if (!connection->in.jams) {
        connection->in.jam_began_ms = 0;
        connection->in.jammed = false;
        return;
    }
    if (!connection->in.jam_began_ms)
        connection->in.jam_began_ms = connection->now_ms;
    uint64_t noticed_ms = connection->in.jam_began_ms + JAM_NOTICED_MS;
    uint64_t cut_ms = connection->in.jam_began_ms + connection->options->silence_timeout_ms;
    connection->in.jammed = connection->now_ms >= noticed_ms;
    if (!connection->in.jammed)
        task_wake_by(&connection->task, noticed_ms);
    else
        sessions_give_back(connection, PLACEMENT_WAITED);

    bool alone = connection->strands.count <= connection->in.jams + connection->sessions.opening +
                                                  connection->sessions.parked.count;
    if (alone || !connection->options->silence_timeout_ms)
        return;
    if (connection->now_ms < cut_ms) {
        task_wake_by(&connection->task, cut_ms);
        return;
    }
    LIST_EACH (node, &connection->strands) {
        struct strand *strand = CONTAINER_OF(node, struct strand, listed);
        if (strand->jams) {
            receive_resume(strand);
            strand_fail(strand, HAWSER_E_LIMIT,
                        "its output went unread for so long that it held up other work; read it "
                        "sooner, or use libssh 0.11 or later, which can hold it back");
        }
    }
}
