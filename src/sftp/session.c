#include "base/error.h"
#include "base/guard.h"
#include "channel/client.h"
#include "route/route.h"
#include "sftp/state.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SAID_BYTES = 240,
    FLOOR_TICK_MS = 1000,
    /* Less than this may have left for no better reason than that socket buffers had room. */
    DEPARTURE_BYTES = 16 << 10,
    DEPARTURE_CHECKS = 16, /* in each timeout */
};

struct sftp_session *sftp_session_new(struct source *source, const struct channel_spec *spec,
                                      const struct sftp_server *known, struct task *owner)
{
    static const unsigned char init[] = {0, 0, 0, 5, WIRE_INIT, 0, 0, 0, WIRE_PROTOCOL_VERSION};
    struct channel_spec subsystem = *spec;
    subsystem.kind = CHANNEL_SUBSYSTEM;
    subsystem.text = "sftp";

    struct sftp_session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    if (byte_queue_add(&session->output, init, sizeof init))
        session->channel = channel_new(&subsystem, owner);
    if (!session->channel) {
        byte_queue_clear(&session->output);
        free(session);
        return NULL;
    }
    session->owner = owner;
    session->options = client_options(worker_client(owner->worker));
    session->route = route_retain(source->route);
    session->server = known && known->greeted
                          ? *known
                          : (struct sftp_server){.max_read_bytes = SFTP_PLAIN_DATA_BYTES,
                                                 .max_write_bytes = SFTP_PLAIN_DATA_BYTES};
    session->useless = guard_window(session->options, HAWSER_GUARD_SFTP_REPLIES);
    session->floor = guard_floor(session->options, HAWSER_GUARD_SFTP_RATE);
    source_open(source, session->channel);
    return session;
}

void sftp_session_fail(struct sftp_session *session, const hawser_error *error)
{
    if (session->error.code)
        return;
    session->error = *error;
    task_wake(session->owner);
}

void sftp_fail(struct sftp_session *session, hawser_code code, const char *format, ...)
{
    hawser_error error;
    va_list arguments;
    va_start(arguments, format);
    error_at_va(&error, code, HAWSER_SCOPE_CHANNEL, session->route->name, format, arguments);
    va_end(arguments);
    sftp_session_fail(session, &error);
}

static void trip(struct sftp_session *session, hawser_guard guard)
{
    hawser_error error;
    guard_error(&error, session->options, guard, HAWSER_SCOPE_CHANNEL, session->route->name);
    sftp_session_fail(session, &error);
}

void sftp_session_count_useless(struct sftp_session *session)
{
    if (hawser_rate_window_hit(&session->useless, now_ms()))
        trip(session, HAWSER_GUARD_SFTP_REPLIES);
}

void sftp_complete(struct sftp_session *session, struct sftp_request *request,
                   struct sftp_reply *reply)
{
    list_remove(&request->node);
    *(request->answer == ANSWER_DATA ? &session->read_bytes : &session->write_bytes) -=
        request->data_bytes;
    request->data_bytes = 0;
    reply->session = session;
    request->done(request, reply);
}

void sftp_defer(struct sftp_session *session, struct sftp_request *request, hawser_code code)
{
    list_remove(&request->node);
    request->refusal = (uint8_t)code;
    list_append(&session->due, &request->node);
}

void sftp_park(struct sftp_session *session, struct sftp_request *request)
{
    list_append(&session->parked, &request->node);
}

void *sftp_stand_in(struct sftp_session *session, struct sftp_request *request, size_t size)
{
    *request = (struct sftp_request){.done = request->done};
    sftp_park(session, request);
    void *memory = calloc(1, size);
    if (!memory)
        sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
    return memory;
}

static struct sftp_request *first_of(const struct list *list)
{
    return CONTAINER_OF(list->first, struct sftp_request, node);
}

static void complete_due(struct sftp_session *session)
{
    for (size_t left = session->due.count; left && session->due.first; left--) {
        struct sftp_request *request = first_of(&session->due);
        struct sftp_reply reply = {.code = request->refusal};
        reply.status = sftp_code_status(reply.code);
        sftp_complete(session, request, &reply);
    }
}

static void complete_lost(struct sftp_session *session)
{
    struct list *lists[] = {&session->sent, &session->held, &session->due, &session->parked};
    /* Parked ones go last, also after new requests, since those may be what completes them. */
    for (size_t i = 0; i < COUNT_OF(lists);) {
        if (!lists[i]->first) {
            i++;
            continue;
        }
        struct sftp_reply reply = {session, session->error.code, .lost = true,
                                   .status = SFTP_CONNECTION_LOST};
        sftp_complete(session, first_of(lists[i]), &reply);
        i = 0;
    }
    byte_queue_clear(&session->input);
    byte_queue_clear(&session->output);
    byte_queue_clear(&session->held_output);
}

void sftp_session_free(struct sftp_session *session)
{
    if (!session)
        return;
    if (!session->error.code)
        error_at(&session->error, HAWSER_E_CANCELLED, HAWSER_SCOPE_CHANNEL, session->route->name,
                 "cancelled");
    complete_lost(session);
    channel_close(session->channel);
    route_release(session->route);
    buffer_free(&session->draft);
    buffer_free(&session->joined);
    buffer_free(&session->text);
    buffer_free(&session->said);
    free(session);
}

void sftp_note(struct sftp_session *session, const void *said, size_t size)
{
    const char *bytes = said;
    struct buffer *kept = &session->said;
    for (size_t i = 0; i < size && kept->size < SAID_BYTES; i++) {
        bool blank = bytes[i] == '\0' || strchr(" \t\r\n", bytes[i]);
        if (!blank || (kept->size && kept->data[kept->size - 1] != ' '))
            buffer_add(kept, blank ? " " : bytes + i, 1);
    }
}

static void note_queue(struct sftp_session *session, struct byte_queue *queue)
{
    char start[SAID_BYTES];
    sftp_note(session, start, byte_queue_peek(queue, start, sizeof start));
    byte_queue_clear(queue);
}

/* Left unread, standard error would hold back the replies too. */
static void drain_errors(struct sftp_session *session)
{
    struct byte_queue errors = {0};
    if (channel_read(session->channel, CHANNEL_ERRORS, &errors, SIZE_MAX))
        note_queue(session, &errors);
}

static void explain_end(struct sftp_session *session)
{
    hawser_error error;
    if (channel_error(session->channel, &error)) {
        sftp_session_fail(session, &error);
        return;
    }
    if (!session->version_seen)
        note_queue(session, &session->input);
    drain_errors(session);
    struct buffer *said = &session->said;
    if (said->size && said->data[said->size - 1] == ' ')
        buffer_truncate(said, said->size - 1);
    char quote[SAID_BYTES + 32] = "";
    if (said->size)
        snprintf(quote, sizeof quote, " (it said \"%s\")", said->data);
    if (session->version_seen)
        sftp_fail(session, HAWSER_E_CONNECTION_LOST, "the SFTP server ended early%s", quote);
    else
        sftp_fail(session, HAWSER_E_REFUSED,
                  "no SFTP server started%s; check the account's shell, and Subsystem and "
                  "ForceCommand in the server's sshd_config",
                  quote);
}

/* Only the time since the connection last received anything counts against a silent channel,
 * because until then other channels had the link. */
static void weigh_partial_reply(struct sftp_session *session, size_t received, uint64_t now)
{
    if (session->partial_since_ms) {
        uint64_t since = session->partial_since_ms;
        if (!received)
            since = MAX(since, channel_connection_busy_ms(session->channel));
        if (hawser_rate_floor_record(&session->floor, received, now - MIN(since, now)))
            trip(session, HAWSER_GUARD_SFTP_RATE);
    }
    session->partial_since_ms = session->version_seen && session->input.size ? now : 0;
}

/* A server that is still taking our writes over a slow link is not silent. */
static bool writes_are_leaving(struct sftp_session *session)
{
    if (!session->write_bytes)
        return false;
    uint64_t buffered = channel_buffered(session->channel);
    uint64_t departed = session->written_bytes - MIN(buffered, session->written_bytes);
    if (departed < session->departed_bytes + DEPARTURE_BYTES)
        return false;
    session->departed_bytes = departed;
    return true;
}

static void check_silence(struct sftp_session *session, bool heard, uint64_t now)
{
    uint32_t timeout_ms = session->options->sftp_timeout_ms;
    if (heard)
        session->quiet_since_ms = 0;
    if (!session->quiet_since_ms || !timeout_ms)
        return;
    if (writes_are_leaving(session))
        session->quiet_since_ms = now;
    else if (now - session->quiet_since_ms >= timeout_ms)
        sftp_fail(session, HAWSER_E_TIMEOUT, "the SFTP server answered nothing for %g s; %s",
                  timeout_ms / 1000.0,
                  session->version_seen ? "its disk may be stuck"
                                        : "check that the login shell does not wait for input");
}

static void receive(struct sftp_session *session)
{
    size_t quantum = session->options->quantum_bytes;
    size_t received = channel_read(session->channel, CHANNEL_OUTPUT, &session->input, quantum);
    drain_errors(session);
    while (!session->error.code && sftp_receive_message(session))
        continue;
    if (session->error.code)
        return;
    if (channel_drained(session->channel, CHANNEL_OUTPUT)) {
        explain_end(session);
        return;
    }
    if (received >= quantum)
        task_wake(session->owner);
    uint64_t now = now_ms();
    weigh_partial_reply(session, received, now);
    check_silence(session, received && session->version_seen, now);
}

bool sftp_session_run(struct sftp_session *session)
{
    if (!session->error.code)
        receive(session);
    if (!session->error.code)
        complete_due(session);
    if (session->error.code)
        complete_lost(session);
    return !session->error.code;
}

static void set_deadlines(struct sftp_session *session)
{
    uint32_t timeout_ms = session->options->sftp_timeout_ms;
    if (session->partial_since_ms && session->floor.bytes_per_s)
        task_wake_by(session->owner, session->partial_since_ms + FLOOR_TICK_MS);
    bool owed = session->version_seen ? session->sent.count != 0
                                      : channel_facts(session->channel).state != CHANNEL_WAITING;
    if (!owed || !timeout_ms) {
        session->quiet_since_ms = 0;
        return;
    }
    uint64_t now = now_ms();
    if (!session->quiet_since_ms)
        session->quiet_since_ms = now;
    task_wake_by(session->owner, session->quiet_since_ms + timeout_ms);
    if (session->write_bytes)
        task_wake_by(session->owner, now + timeout_ms / DEPARTURE_CHECKS + 1);
}

void sftp_session_flush(struct sftp_session *session)
{
    if (session->due.count || (session->error.code && sftp_session_pending(session)))
        task_wake(session->owner);
    if (session->error.code)
        return;
    if (session->reads_added)
        channel_expect(session->channel, session->read_bytes);
    session->reads_added = false;
    if (session->output.size) {
        session->written_bytes += session->output.size;
        channel_write(session->channel, &session->output);
    }
    set_deadlines(session);
}

const hawser_error *sftp_session_error(const struct sftp_session *session)
{
    return session->error.code ? &session->error : NULL;
}

const struct sftp_server *sftp_session_server(const struct sftp_session *session)
{
    return &session->server;
}

struct channel *sftp_session_channel(const struct sftp_session *session)
{
    return session->channel;
}

const char *sftp_session_host(const struct sftp_session *session)
{
    return session->route->name;
}

size_t sftp_session_pending(const struct sftp_session *session)
{
    return session->sent.count + session->held.count + session->due.count + session->parked.count;
}

size_t sftp_session_pending_bytes(const struct sftp_session *session)
{
    return session->read_bytes + session->write_bytes;
}

size_t sftp_session_room(struct sftp_session *session)
{
    size_t room = channel_room(session->channel);
    return room - MIN(room, session->output.size + session->held_output.size);
}
