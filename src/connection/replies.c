/* Finds the replies to opens and requests. libssh 0.10 has no callback for them: a pending call is
 * repeated, with any arguments, whenever packets have come that no callback explains. */
#include "connection/wire.h"

static void settle(struct strand *strand, int result)
{
    struct connection *connection = strand->connection;
    /* libssh reports a channel that was confirmed, and has closed since, as it does a refusal. */
    if (strand->question == ASKED_OPEN && strand->peer_closed)
        result = SSH_OK;
    if (result == SSH_AGAIN || (result != SSH_OK && !connection_alive(connection)))
        return;
    list_remove(&strand->asking);
    strand->answer = result == SSH_OK ? ANSWER_YES : ANSWER_NO;
    if (strand->question == ASKED_OPEN && result == SSH_OK) {
        uint32_t took_us = (uint32_t)MIN(now_us() - strand->asked_us, UINT32_MAX);
        if (!connection->round_trip_us || took_us < connection->round_trip_us)
            connection->round_trip_us = took_us;
    }
    /* A refused open stays a question, since that channel needs no CLOSE. */
    if (strand->question != ASKED_OPEN || result == SSH_OK)
        strand->question = ASKED_NOTHING;
    strand_mark_ready(strand);
}

void reply_await(struct strand *strand, enum question question, int result)
{
    struct connection *connection = strand->connection;
    strand->question = question;
    strand->answer = ANSWER_NONE;
    list_append(&connection->asking, &strand->asking);
    guards_expect(connection, 2);
    life_asked(connection);
    if (question == ASKED_REQUEST)
        strand->asked_us = now_us();
    settle(strand, result);
    life_check_reply(strand);
}

void reply_poll(struct strand *strand)
{
    if (!strand->asking.list)
        return;
    settle(strand, strand->question == ASKED_OPEN ? ssh_channel_open_session(strand->wire)
                                                  : ssh_channel_request_env(strand->wire, "", ""));
}

enum answer reply_take(struct strand *strand)
{
    enum answer answer = strand->answer;
    strand->answer = ANSWER_NONE;
    return answer;
}

/* libssh keeps only its last error, so a reason is known only for a refusal that came alone. */
static void note_reason(struct strand *strand)
{
    static const char start[] = "Channel opening failure: ";
    const char *text = ssh_get_error(strand->connection->session);
    const char *reason = strstr(text, ") ");
    if (strncmp(text, start, strlen(start)) == 0 && reason && reason[2])
        strand->reason = strdup(reason + 2);
}

void replies_look(struct connection *connection)
{
    uint64_t packets = connection->packet_counter.in_packets;
    struct strand *refused = NULL;
    unsigned refusals = 0;
    LIST_EACH (node, &connection->asking) {
        struct strand *strand = CONTAINER_OF(node, struct strand, asking);
        reply_poll(strand);
        if (connection->lost)
            return;
        if (strand->question == ASKED_OPEN && strand->answer == ANSWER_NO) {
            refused = strand;
            refusals++;
        }
    }
    if (refusals == 1 && packets == connection->packet_counter.in_packets)
        note_reason(refused);
}
