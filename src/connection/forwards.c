/* Opens forwarded streams, ours and the peer's. */
#include "channel/relay.h"
#include "connection/wire.h"
#include "route/agent.h"

#include <libssh/server.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_OFFERS = 4096, /* incoming streams whose local end is still being connected */
    MAX_AGENT_STREAMS = 256,
};

static void begin_running(struct strand *strand)
{
    strand->facts.state = CHANNEL_OPEN;
    strand->facts.started = true;
    strand->facts.started_us = now_us();
    strand->facts_changed = true;
    strand->connection->guards.rekey_credit_bytes += KIB;
    strand_enter(strand, STRAND_RUNNING);
}

static bool add_wire(struct strand *strand)
{
    if (strand_add_wire(strand))
        return true;
    strand->question = ASKED_OPEN; /* never opened, so there is nothing to close */
    strand_fail(strand, HAWSER_E_NO_MEMORY, "out of memory");
    return false;
}

static void send_open(struct strand *strand)
{
    const struct channel_spec *spec = channel_spec(strand->channel);
    const char *origin = spec->origin_host ? spec->origin_host : "127.0.0.1";
    if (spec->kind == CHANNEL_UNIX && !ssh_get_openssh_version(strand->connection->session)) {
        strand_fail(strand, HAWSER_E_UNSUPPORTED,
                    "libssh forwards to a Unix socket only through an OpenSSH server");
        return;
    }
    if (!add_wire(strand))
        return;
    strand->asked_us = now_us();
    reply_await(strand, ASKED_OPEN,
                spec->kind == CHANNEL_UNIX
                    ? ssh_channel_open_forward_unix(strand->wire, spec->text, "", 0)
                    : ssh_channel_open_forward(strand->wire, spec->text, spec->port, origin,
                                               spec->origin_port));
}

static void refuse(struct strand *strand)
{
    const struct channel_spec *spec = channel_spec(strand->channel);
    char port[16] = "";
    if (spec->kind == CHANNEL_TCP)
        snprintf(port, sizeof port, " port %u", spec->port);
    strand_fail(strand, HAWSER_E_REFUSED,
                "the server would not connect to %s%s (%s); check that it listens there, and that "
                "the server allows forwarding",
                spec->text, port, strand->reason ? strand->reason : "refused");
}

void forward_opening(struct strand *strand)
{
    bool unwanted = strand_unwanted(strand);
    if (!strand->wire && !unwanted)
        send_open(strand);
    /* Freeing a channel whose open is pending would leak the server's end. */
    if (strand->state != STRAND_FORWARD_OPENING || strand->asking.list)
        return;
    if (unwanted)
        strand_close(strand);
    else if (reply_take(strand) == ANSWER_YES)
        begin_running(strand);
    else
        refuse(strand);
}

void forward_offered(struct strand *strand)
{
    struct channel_wishes wishes = channel_wishes(strand->channel);
    if (!wishes.closed && !wishes.confirmed)
        return;
    if (wishes.closed)
        strand_close(strand);
    if (!wishes.closed && add_wire(strand)) {
        ssh_message_channel_request_open_reply_accept_channel(strand->offer, strand->wire);
        begin_running(strand);
    } else {
        ssh_message_reply_default(strand->offer);
    }
    ssh_message_free(strand->offer);
    strand->offer = NULL;
    strand->connection->global.offers--;
}

/* Its channel has a reference for the owner-to-be. NULL for lack of memory. */
static struct strand *hold_offer(struct connection *connection, ssh_message message,
                                 const struct channel_spec *spec)
{
    struct channel *channel = channel_new_unowned(spec, connection->client);
    struct strand *strand = channel ? strand_new(connection, STRAND_OFFERED) : NULL;
    if (!strand) {
        channel_close(channel);
        return NULL;
    }
    strand->offer = message;
    connection->global.offers++;
    strand_attach(strand, channel, NULL);
    return strand;
}

static bool offer_to_listener(struct connection *connection, ssh_message message,
                              struct strand *listener)
{
    struct channel_spec spec = {
        .kind = CHANNEL_INCOMING,
        .origin_host = ssh_message_channel_request_open_originator(message),
        .origin_port = (uint16_t)ssh_message_channel_request_open_originator_port(message),
    };
    struct strand *strand = hold_offer(connection, message, &spec);
    if (strand)
        channel_offer(listener->channel, strand->channel);
    return strand != NULL;
}

static bool offer_to_agent(struct connection *connection, ssh_message message)
{
    int agent = agent_connect(connection->route->forward_agent_socket);
    if (agent < 0)
        return false;
    struct strand *strand =
        hold_offer(connection, message, &(struct channel_spec){.kind = CHANNEL_INCOMING});
    if (!strand) {
        close(agent);
        return false;
    }
    list_append(&connection->global.agent_streams, &strand->to_agent);
    channel_confirm(strand->channel);
    relay_start(connection->task.worker, strand->channel, agent);
    return true;
}

void forward_incoming(struct connection *connection, ssh_message message)
{
    int kind = ssh_message_subtype(message);
    bool agent = kind == SSH_CHANNEL_AUTH_AGENT && connection->sessions.agent_offered &&
                 connection->global.agent_streams.count < MAX_AGENT_STREAMS;
    struct strand *listener =
        kind == SSH_CHANNEL_FORWARDED_TCPIP
            ? listener_find(connection, ssh_message_channel_request_open_destination(message),
                            ssh_message_channel_request_open_destination_port(message))
            : NULL;
    if ((agent || listener) && connection->global.offers < MAX_OFFERS &&
        (agent ? offer_to_agent(connection, message)
               : offer_to_listener(connection, message, listener))) {
        guards_expect(connection, 1);
        return;
    }
    guards_hit(connection, HAWSER_GUARD_CHANNEL_OPENS);
    ssh_message_reply_default(message);
    ssh_message_free(message);
}
