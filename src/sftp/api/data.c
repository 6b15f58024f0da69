/* Reads and writes of any size, as pieces that the server takes. */
#include "sftp/api/api.h"

#include <stdlib.h>

/* More than a channel's window, so that the window alone sets the pace. */
#define MAX_PENDING_BYTES (8 * MIB)

struct piece {
    struct sftp_request request;
    hawser_sftp_call *call;
    size_t start, end; /* in the call's buffer */
};

static void ask(struct piece *piece, struct sftp_session *session)
{
    const hawser_sftp_request *request = &piece->call->request;
    sftp_read(session, &piece->request, &request->file->handle, request->offset + piece->start,
              piece->end - piece->start);
}

/* `result.bytes` begins as the whole size, and falls to where a read meets the file's end. */
static void end_if_whole(hawser_sftp_call *call)
{
    if (!call->pieces && call->sent_bytes >= call->result.bytes)
        call_end(call, NULL);
}

/* Returns whether the piece is in flight again, for the rest of a short reply. */
static bool take_data(struct piece *piece, const struct sftp_reply *reply)
{
    hawser_sftp_call *call = piece->call;
    if (reply->end) {
        call->result.bytes = MIN(call->result.bytes, piece->start);
        return false;
    }
    piece->start +=
        byte_queue_peek(reply->data, (char *)call->request.buffer + piece->start, reply->size);
    if (piece->start >= MIN(piece->end, call->result.bytes))
        return false;
    if (call->request.file->closed) { /* its handle may be another file's by now */
        call_fail(call, HAWSER_E_CANCELLED, "the file was closed");
        return false;
    }
    ask(piece, reply->session);
    return true;
}

static void on_piece(struct sftp_request *request, struct sftp_reply *reply)
{
    struct piece *piece = CONTAINER_OF(request, struct piece, request);
    hawser_sftp_call *call = piece->call;
    if (!call->ended && reply->code)
        call_end_with(call, reply);
    if (!call->ended && call->request.op == HAWSER_SFTP_READ && take_data(piece, reply))
        return;
    free(piece);
    call->pieces--;
    if (!call->ended)
        end_if_whole(call);
    operation_release(&call->operation);
}

static bool send_piece(hawser_sftp_call *call, struct sftp_session *session)
{
    const hawser_sftp_request *request = &call->request;
    const struct sftp_server *server = sftp_session_server(session);
    bool reading = request->op == HAWSER_SFTP_READ;
    size_t size = MIN(request->bytes - call->sent_bytes,
                      reading ? server->max_read_bytes : server->max_write_bytes);
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return false;
    *piece = (struct piece){{.done = on_piece}, call, call->sent_bytes, call->sent_bytes + size};
    operation_retain(&call->operation);
    call->pieces++;
    call->sent_bytes += size;
    if (reading)
        ask(piece, session);
    else
        sftp_write_bytes(session, &piece->request, &request->file->handle,
                         request->offset + piece->start, (const char *)request->data + piece->start,
                         size);
    return true;
}

bool call_send_data(hawser_sftp_call *call)
{
    struct sftp_session *session = call->sftp->session;
    if (!call->sent) {
        call->sent = true;
        call->result.bytes = call->request.bytes;
        call->request.file->reads += call->request.op == HAWSER_SFTP_READ;
    }
    while (call->sent_bytes < call->result.bytes) {
        if (sftp_session_pending(session) >= API_MAX_PENDING ||
            sftp_session_pending_bytes(session) >= MAX_PENDING_BYTES || !sftp_session_room(session))
            return false;
        if (!send_piece(call, session)) {
            call_fail(call, HAWSER_E_NO_MEMORY, "out of memory");
            return true;
        }
    }
    end_if_whole(call);
    return true;
}
