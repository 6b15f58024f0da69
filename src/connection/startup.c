/* The requests that turn an open session channel into running work. libssh allows one at a time on
 * a channel, so each that has a reply costs a round trip. */
#include "connection/wire.h"

#include <stdlib.h>

enum { MAX_REFUSED_NAMES_BYTES = 4096 };

static bool name_was_refused(const struct connection *connection, const char *entry)
{
    const struct buffer *names = &connection->sessions.refused_names;
    size_t length = strcspn(entry, "=");
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1) {
        if (strncmp(names->data + at, entry, length) == 0 && !names->data[at + length])
            return true;
    }
    return false;
}

static void send_variable(struct strand *strand, char *entry)
{
    char *end_of_name = strchrnul(entry, '='), separator = *end_of_name;
    *end_of_name = '\0';
    int result = ssh_channel_request_env(strand->wire, entry, end_of_name + (separator != '\0'));
    *end_of_name = separator;
    reply_await(strand, ASKED_REQUEST, result);
}

/* True once every variable has been answered. */
static bool send_environment(struct strand *strand)
{
    struct connection *connection = strand->connection;
    struct buffer *names = &connection->sessions.refused_names;
    while (strand->environment_sent < strand->environment.size) {
        if (strand->asking.list)
            return false;
        char *entry = strand->environment.data + strand->environment_sent;
        enum answer answer = reply_take(strand);
        if (answer == ANSWER_NONE && !name_was_refused(connection, entry)) {
            send_variable(strand, entry);
            continue;
        }
        if (answer == ANSWER_NO && !name_was_refused(connection, entry) &&
            names->size < MAX_REFUSED_NAMES_BYTES)
            buffer_printf(names, "%.*s%c", (int)strcspn(entry, "="), entry, '\0');
        strand->environment_sent += strlen(entry) + 1;
    }
    return true;
}

void slot_parked(struct strand *strand)
{
    struct connection *connection = strand->connection;
    if (!strand_is_spoilt(strand)) {
        send_environment(strand);
        return;
    }
    /* A server that does this to every channel must not keep work waiting for ever. */
    struct node *first = connection->sessions.waiting.first;
    if (first)
        connection_return(connection, CONTAINER_OF(first, struct placement, node),
                          PLACEMENT_FAILED);
    connection->sessions.spare_allowed = false;
    connection->sessions.in_use++;
    slot_give_up(strand);
}

static void start(struct strand *strand, const struct channel_spec *spec)
{
    struct connection *connection = strand->connection;
    if (spec->forward_agent && connection->route->forward_agent_socket) {
        connection->sessions.agent_offered = true;
        ssh_channel_request_auth_agent(strand->wire);
    }
    if (!connection_alive(connection))
        return;
    struct channel_facts *facts = &strand->facts;
    facts->state = CHANNEL_STARTING;
    facts->started = true;
    facts->started_us = now_us();
    facts->signals_ignored = server_ignores_signals(connection->session, connection->route->user);
    strand->facts_changed = true;
    connection->sessions.started++;
    connection->guards.rekey_credit_bytes += KIB;
    strand_enter(strand, STRAND_STARTING);

    const char *text = facts->signals_ignored && spec->text_if_signals_ignored
                           ? spec->text_if_signals_ignored
                           : spec->text;
    reply_await(strand, ASKED_REQUEST,
                spec->kind == CHANNEL_EXEC ? ssh_channel_request_exec(strand->wire, text)
                : spec->kind == CHANNEL_SUBSYSTEM
                    ? ssh_channel_request_subsystem(strand->wire, text)
                    : ssh_channel_request_shell(strand->wire));
}

void slot_preparing(struct strand *strand)
{
    if (strand_unwanted(strand) ||
        (strand_is_spoilt(strand) && strand_give_back(strand, PLACEMENT_FAILED))) {
        slot_give_up(strand);
        return;
    }
    if (strand->environment.failed) {
        strand_fail(strand, HAWSER_E_NO_MEMORY, "out of memory");
        return;
    }
    if (!send_environment(strand))
        return;
    const struct channel_spec *spec = channel_spec(strand->channel);
    if (spec->terminal && !strand->terminal_asked) {
        strand->terminal_asked = true;
        strand->size = channel_wishes(strand->channel).size;
        reply_await(strand, ASKED_REQUEST, request_terminal(strand->wire, spec, strand->size));
    }
    if (strand->asking.list || strand_is_spoilt(strand))
        return;
    strand->facts.terminal_refused = reply_take(strand) == ANSWER_NO;
    start(strand, spec);
}

static void refuse(struct strand *strand)
{
    const struct channel_spec *spec = channel_spec(strand->channel);
    strand->facts.started = false;
    strand->facts_changed = true;
    if (spec->kind == CHANNEL_SUBSYSTEM)
        strand_fail(strand, HAWSER_E_REFUSED,
                    "the server has no \"%s\" subsystem; see Subsystem in its sshd_config",
                    spec->text);
    else
        strand_fail(strand, HAWSER_E_REFUSED, "the server refused to start %s for this account",
                    spec->kind == CHANNEL_EXEC ? "a command" : "a shell");
}

void slot_starting(struct strand *strand)
{
    if (strand->peer_closed)
        reply_poll(strand);
    enum answer answer = reply_take(strand);
    if (answer == ANSWER_NO) {
        refuse(strand);
        return;
    }
    if (answer == ANSWER_YES || strand->peer_closed) {
        strand->connection->sessions.nodelay = true;
        strand->facts.state = CHANNEL_OPEN;
        strand->facts_changed = true;
        strand_enter(strand, STRAND_RUNNING);
        return;
    }
    struct channel_wishes wishes = channel_wishes(strand->channel);
    /* A signal has to wait for the reply, so a close waits for the signal. */
    if (wishes.closed) {
        if (wishes.signals == strand->signals)
            strand_close(strand);
        else
            strand_linger(strand);
        return;
    }
    if (strand->holding && wishes.has_room)
        receive_resume(strand);
    if (!strand->holding)
        window_widen(strand, MAX(wishes.expected_bytes, channel_spec(strand->channel)->bulk));
    send_offer(strand, &wishes);
}
