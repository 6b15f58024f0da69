/* A channel's states, and those of them that sessions and forwards share. */
#include "base/error.h"
#include "connection/wire.h"

#include <stdarg.h>
#include <stdlib.h>

/* sshd answers the CLOSE of a session only when its process has gone. */
enum { STUCK_AFTER_MS = 1000 };

static void running(struct strand *strand);
static void closing(struct strand *strand);
static void anchored(struct strand *strand);

static const struct {
    const char *name;
    void (*turn)(struct strand *strand);
} states[] = {
    [STRAND_SLOT_OPENING] = {"opening a session", slot_opening},
    [STRAND_PARKED] = {"parked", slot_parked},
    [STRAND_PREPARING] = {"preparing", slot_preparing},
    [STRAND_STARTING] = {"starting", slot_starting},
    [STRAND_FORWARD_OPENING] = {"opening a forward", forward_opening},
    [STRAND_OFFERED] = {"offered", forward_offered},
    [STRAND_RUNNING] = {"running", running},
    [STRAND_CLOSING] = {"closing", closing},
    [STRAND_LISTENER] = {"listening", listener_turn},
    [STRAND_ANCHOR] = {"anchored", anchored},
    [STRAND_GONE] = {"gone", NULL},
};

static void on_wish(struct task *task)
{
    struct strand *strand = CONTAINER_OF(task, struct strand, task);
    strand_mark_ready(strand);
    task_wake(&strand->connection->task);
}

void strand_enter(struct strand *strand, enum strand_state state)
{
    struct connection *connection = strand->connection;
    client_log(connection->client, HAWSER_LOG_DEBUG, "%s: channel %p: %s", connection->route->name,
               (void *)strand, states[state].name);
    strand->state = state;
    list_remove(&strand->filed);
    if (state == STRAND_PARKED)
        list_append(&connection->sessions.parked, &strand->filed);
    else if (state == STRAND_LISTENER)
        list_append(&connection->global.listeners, &strand->filed);
    else if (state == STRAND_GONE)
        list_append(&connection->finished, &strand->filed);
}

struct strand *strand_new(struct connection *connection, enum strand_state state)
{
    struct strand *strand = calloc(1, sizeof *strand);
    if (!strand)
        return NULL;
    strand->connection = connection;
    task_init(&strand->task, connection->task.worker, on_wish);
    list_append(&connection->strands, &strand->listed);
    strand_enter(strand, state);
    return strand;
}

bool strand_add_wire(struct strand *strand)
{
    strand->wire = ssh_channel_new(strand->connection->session);
    if (!strand->wire)
        return false;
    receive_set_callbacks(strand);
    window_init(strand, strand->state == STRAND_OFFERED);
    return ssh_set_channel_callbacks(strand->wire, &strand->callbacks) == SSH_OK;
}

void strand_attach(struct strand *strand, struct channel *channel, struct placement *placement)
{
    struct connection *connection = strand->connection;
    strand->channel = channel_retain(channel);
    strand->placement = placement;
    strand->facts.connection_id = connection->id;
    strand->facts_changed = true;
    connection->interactive += channel_spec(channel)->interactive;
    channel_set_activity(channel, connection->activity);
    channel_set_carrier(channel, &strand->task);
    strand_mark_ready(strand);
}

static void detach(struct strand *strand)
{
    if (!strand->channel)
        return;
    strand->connection->interactive -= channel_spec(strand->channel)->interactive;
    channel_set_carrier(strand->channel, NULL);
    channel_release(strand->channel);
    strand->channel = NULL;
    byte_queue_clear(&strand->outgoing);
    list_remove(&strand->sending);
    receive_forget(strand);
}

static void strand_report(struct strand *strand)
{
    if (!strand->facts_changed || !strand->channel || strand->state == STRAND_PREPARING)
        return;
    strand->facts_changed = false;
    strand->facts.round_trip_us = strand->connection->round_trip_us;
    channel_report(strand->channel, &strand->facts);
}

void strand_turn(struct strand *strand)
{
    /* A state that has passed straight on to the next needs no new turn for it. */
    enum strand_state before;
    do {
        before = strand->state;
        if (states[before].turn)
            states[before].turn(strand);
    } while (strand->state != before && !strand->connection->lost);
    life_check_reply(strand);
    strand_report(strand);
}

bool strand_give_back(struct strand *strand, enum placement_outcome outcome)
{
    struct placement *placement = strand->placement;
    if (!placement)
        return false;
    detach(strand);
    strand->placement = NULL;
    connection_return(strand->connection, placement, outcome);
    return true;
}

bool strand_unwanted(struct strand *strand)
{
    if (!strand->channel)
        return true;
    struct channel_wishes wishes = channel_wishes(strand->channel);
    return (wishes.closed || wishes.withdrawn) && strand_give_back(strand, PLACEMENT_WAITED);
}

void strand_close(struct strand *strand)
{
    detach(strand);
    strand_enter(strand, STRAND_CLOSING);
    strand_mark_ready(strand);
}

void strand_fail(struct strand *strand, hawser_code code, const char *format, ...)
{
    hawser_error error;
    va_list arguments;
    va_start(arguments, format);
    error_at_va(&error, code, HAWSER_SCOPE_CHANNEL, strand->connection->route->name, format,
                arguments);
    va_end(arguments);
    strand_report(strand);
    if (strand->channel)
        channel_fail(strand->channel, &error);
    strand_close(strand);
}

static void end_cleanly(struct strand *strand)
{
    strand->facts.state = CHANNEL_CLOSED;
    strand->facts_changed = true;
    strand_report(strand);
    strand_close(strand);
}

/* Neither of these requests has a reply, so neither holds up the next. */
static void send_requests(struct strand *strand, const struct channel_wishes *wishes)
{
    if (wishes->signals != strand->signals) {
        strand->signals = wishes->signals;
        ssh_channel_request_send_signal(strand->wire, wishes->signal);
    }
    if (strand->terminal_asked && memcmp(&wishes->size, &strand->size, sizeof strand->size) != 0) {
        strand->size = wishes->size;
        ssh_channel_change_pty_size(strand->wire, (int)wishes->size.columns,
                                    (int)wishes->size.rows);
    }
}

static void send_close(struct strand *strand)
{
    struct connection *connection = strand->connection;
    list_remove(&strand->asking);
    if (!strand->peer_closed)
        window_before_close(strand);
    /* ssh_channel_close sends an EOF first, and gives up if that one cannot be flushed at once. */
    ssh_channel_send_eof(strand->wire);
    strand->close_sent = true;
    strand->closed_ms = connection->now_ms;
    if (ssh_channel_close(strand->wire) == SSH_ERROR && connection_alive(connection))
        connection_lose_because(connection, HAWSER_E_NO_MEMORY, "cannot close a channel");
}

static void running(struct strand *strand)
{
    if (strand->peer_closed) {
        end_cleanly(strand);
        return;
    }
    struct channel_wishes wishes = channel_wishes(strand->channel);
    if (strand->session)
        send_requests(strand, &wishes);
    if (wishes.closed) {
        strand_close(strand);
        return;
    }
    if (strand->holding && wishes.has_room)
        receive_resume(strand);
    if (!strand->holding && !strand->facts.ended)
        window_widen(strand, MAX(wishes.expected_bytes, channel_spec(strand->channel)->bulk));
    send_offer(strand, &wishes);
    /* Only the answer to a CLOSE shows that the server has had all of a forwarded stream. */
    if (!strand->session && strand->end_sent && strand->facts.ended && !strand->close_sent)
        send_close(strand);
}

static void set_stuck(struct strand *strand, bool stuck)
{
    if (stuck == strand->stuck)
        return;
    strand->stuck = stuck;
    unsigned change = stuck ? 1 : -1U;
    strand->connection->stuck += change;
    strand->connection->stuck_sessions += strand->session ? change : 0;
}

void strand_linger(struct strand *strand)
{
    struct connection *connection = strand->connection;
    if (!strand->closed_ms)
        strand->closed_ms = connection->now_ms;
    uint64_t stuck_ms = strand->closed_ms + STUCK_AFTER_MS + connection->round_trip_us / 250;
    set_stuck(strand, strand->placement && task_is_due(&strand->task, stuck_ms));
}

static void closing(struct strand *strand)
{
    bool opened = strand->wire && strand->question != ASKED_OPEN;
    if (opened && !strand->close_sent)
        send_close(strand);
    if (opened && !strand->peer_closed) {
        strand_linger(strand);
        return;
    }
    set_stuck(strand, false);
    if (strand->session)
        slot_closed(strand);
    strand_give_back(strand, PLACEMENT_ENDED);
    strand_enter(strand, STRAND_GONE);
}

static void anchored(struct strand *strand)
{
    if (strand->facts.started ? channel_wishes(strand->channel).closed : strand_unwanted(strand)) {
        strand_close(strand);
    } else if (!strand->facts.started) {
        strand->facts.state = CHANNEL_OPEN;
        strand->facts.started = true;
        strand->facts_changed = true;
    }
}

void strand_lose(struct strand *strand)
{
    struct channel_facts *facts = &strand->facts;
    bool unstarted = strand->channel && !facts->started;
    if (unstarted && strand_give_back(strand, PLACEMENT_FAILED))
        return;
    /* Some servers hang up in place of closing their last channel. */
    if (strand->peer_closed || (facts->ended && (facts->exited || facts->signalled)))
        end_cleanly(strand);
    strand_report(strand);
    if (strand->channel)
        channel_fail(strand->channel, &strand->connection->error);
    set_stuck(strand, false);
    strand_give_back(strand, PLACEMENT_ENDED);
}

void strand_free(struct strand *strand)
{
    detach(strand);
    window_release(strand);
    ssh_message_free(strand->offer);
    ssh_channel_free(strand->wire);
    list_remove(&strand->listed);
    list_remove(&strand->ready);
    list_remove(&strand->asking);
    list_remove(&strand->filed);
    list_remove(&strand->to_agent);
    task_stop(&strand->task);
    buffer_free(&strand->environment);
    free(strand->occupied);
    free(strand->reason);
    free(strand->bind_address);
    free(strand);
}
