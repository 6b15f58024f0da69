/* Requests that wait, in order, until enough is known of the server to send the first of them.
 * A SYMLINK that must be turned round also passes through here, so that it is turned once. */
#include "sftp/state.h"

#include <stdlib.h>

enum { HEAD_BYTES = 9 };

bool sftp_must_wait(const struct sftp_session *session, const struct sftp_request *request)
{
    return request->type == WIRE_SYMLINK ? sftp_link_order(session) != SFTP_TARGET_FIRST
                                         : request->extension && !session->server.greeted;
}

static struct sftp_request *first_request(const struct sftp_session *session)
{
    return CONTAINER_OF(session->held.first, struct sftp_request, node);
}

static size_t first_size(const struct sftp_session *session)
{
    unsigned char head[4];
    struct reader length = reader_of(head, byte_queue_peek(&session->held_output, head, 4));
    return sizeof head + reader_u32(&length);
}

void sftp_refuse_held(struct sftp_session *session, hawser_code code)
{
    byte_queue_consume(&session->held_output, first_size(session));
    sftp_defer(session, first_request(session), code);
}

/* The first request is a SYMLINK, written with its target first. Either starts the trial that it
 * waits for, or sends it the other way round. False for lack of memory. */
static bool rework_link(struct sftp_session *session, bool needs_trial)
{
    size_t size = first_size(session);
    char *message = malloc(size);
    if (!message)
        return false;
    struct reader paths = reader_of(message, byte_queue_peek(&session->held_output, message, size));
    reader_bytes(&paths, HEAD_BYTES);
    size_t target_size = 4 + reader_string(&paths).left;
    bool done;
    if (needs_trial) {
        char *path = reader_text(&paths);
        done = path != NULL;
        if (path)
            sftp_probe_links(session, path);
        free(path);
    } else {
        done = byte_queue_add(&session->output, message, HEAD_BYTES) &&
               byte_queue_add(&session->output, paths.at, paths.left) &&
               byte_queue_add(&session->output, message + HEAD_BYTES, target_size);
        byte_queue_consume(&session->held_output, size);
    }
    free(message);
    return done;
}

/* False for lack of memory. */
static bool release_first(struct sftp_session *session)
{
    struct sftp_request *request = first_request(session);
    enum sftp_link_order order =
        request->type == WIRE_SYMLINK ? sftp_link_order(session) : SFTP_TARGET_FIRST;
    if ((request->extension & ~session->server.extensions) || order == SFTP_NO_LINKS) {
        sftp_refuse_held(session, HAWSER_E_UNSUPPORTED);
        return true;
    }
    list_remove(&request->node);
    list_append(&session->sent, &request->node);
    return order == SFTP_PATH_FIRST
               ? rework_link(session, false)
               : byte_queue_split(&session->output, &session->held_output, first_size(session));
}

void sftp_release_held(struct sftp_session *session)
{
    while (session->held.first && session->server.greeted && !session->link_probe.pending &&
           !session->error.code) {
        bool needs_trial = first_request(session)->type == WIRE_SYMLINK &&
                           sftp_link_order(session) == SFTP_ORDER_UNKNOWN;
        if (!(needs_trial ? rework_link(session, true) : release_first(session)))
            sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
    }
}
