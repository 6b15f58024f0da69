#include "sftp/state.h"

#include <stdlib.h>

static void free_request(struct sftp_request *request, struct sftp_reply *reply)
{
    (void)reply;
    free(request);
}

/* A request being written. */
struct draft {
    struct sftp_session *session;
    struct sftp_request *request; /* NULL if there was no memory for one */
    struct buffer *message;
    hawser_code refusal;
};

static struct draft begin(struct sftp_session *session, struct sftp_request *request,
                          enum wire_type type, enum wire_answer answer)
{
    if (!request) {
        request = calloc(1, sizeof *request);
        if (request)
            request->done = free_request;
    }
    if (request)
        *request = (struct sftp_request){.done = request->done,
                                         .id = session->next_id,
                                         .type = (uint8_t)type,
                                         .answer = (uint8_t)answer};
    struct buffer *message = &session->draft;
    buffer_truncate(message, 0);
    buffer_add_u32(message, 0);
    buffer_add_u8(message, (uint8_t)type);
    buffer_add_u32(message, session->next_id++);
    return (struct draft){session, request, message, HAWSER_OK};
}

static struct draft begin_extension(struct sftp_session *session, struct sftp_request *request,
                                    enum sftp_extension extension, enum wire_answer answer)
{
    struct draft draft = begin(session, request, WIRE_EXTENDED, answer);
    const char *name = wire_extension_name(extension);
    buffer_add_string(draft.message, name, strlen(name));
    if (draft.request)
        draft.request->extension = (uint8_t)extension;
    if (session->server.greeted && !(session->server.extensions & extension))
        draft.refusal = HAWSER_E_UNSUPPORTED;
    return draft;
}

static void add_path(struct draft *draft, const char *path)
{
    size_t size = strlen(path);
    if (size > SFTP_MAX_PATH_BYTES)
        draft->refusal = HAWSER_E_LIMIT;
    else
        buffer_add_string(draft->message, path, size);
}

static void add_handle(struct draft *draft, const struct sftp_handle *handle)
{
    buffer_add_string(draft->message, handle->bytes, handle->size);
}

/* Queues the message, and returns where its `tail_bytes` must follow; NULL if it is not sent. */
static struct byte_queue *finish(struct draft *draft, size_t tail_bytes)
{
    struct sftp_session *session = draft->session;
    struct sftp_request *request = draft->request;
    struct buffer *message = draft->message;
    if (!request || message->failed)
        sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
    if (!request)
        return NULL;
    if (session->error.code || draft->refusal) {
        sftp_defer(session, request, draft->refusal);
        return NULL;
    }
    size_t length = message->size - 4 + tail_bytes;
    for (int i = 0; i < 4; i++)
        message->data[i] = (char)(length >> (24 - 8 * i));
    bool held =
        !session->ahead_of_held && (session->held.count || sftp_must_wait(session, request));
    list_append(held ? &session->held : &session->sent, &request->node);
    struct byte_queue *output = held ? &session->held_output : &session->output;
    if (byte_queue_add(output, message->data, message->size))
        return output;
    sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
    return NULL;
}

static void send_path(struct draft draft, const char *path)
{
    add_path(&draft, path);
    finish(&draft, 0);
}

static void send_paths(struct draft draft, const char *first, const char *second)
{
    add_path(&draft, first);
    send_path(draft, second);
}

static void send_path_and_attrs(struct draft draft, const char *path, const hawser_attrs *attrs)
{
    add_path(&draft, path);
    wire_add_attrs(draft.message, attrs);
    finish(&draft, 0);
}

static void send_handle(struct draft draft, const struct sftp_handle *handle)
{
    add_handle(&draft, handle);
    finish(&draft, 0);
}

void sftp_open(struct sftp_session *session, struct sftp_request *request, const char *path,
               unsigned flags, const hawser_attrs *attrs)
{
    struct draft draft = begin(session, request, WIRE_OPEN, ANSWER_HANDLE);
    add_path(&draft, path);
    buffer_add_u32(draft.message, flags);
    wire_add_attrs(draft.message, attrs);
    finish(&draft, 0);
}

void sftp_opendir(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin(session, request, WIRE_OPENDIR, ANSWER_HANDLE), path);
}

void sftp_close(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle)
{
    send_handle(begin(session, request, WIRE_CLOSE, ANSWER_STATUS), handle);
}

/* Reads and writes begin alike. Returns what `finish` does. */
static struct byte_queue *send_range(struct sftp_session *session, struct sftp_request *request,
                                     enum wire_type type, const struct sftp_handle *handle,
                                     uint64_t offset, size_t size)
{
    assert(size <= SFTP_MAX_DATA_BYTES);
    bool reading = type == WIRE_READ;
    struct draft draft = begin(session, request, type, reading ? ANSWER_DATA : ANSWER_STATUS);
    add_handle(&draft, handle);
    buffer_add_u64(draft.message, offset);
    buffer_add_u32(draft.message, (uint32_t)size);
    if (draft.request) {
        draft.request->data_bytes = (uint32_t)size;
        *(reading ? &session->read_bytes : &session->write_bytes) += size;
    }
    return finish(&draft, reading ? 0 : size);
}

void sftp_read(struct sftp_session *session, struct sftp_request *request,
               const struct sftp_handle *handle, uint64_t offset, size_t size)
{
    send_range(session, request, WIRE_READ, handle, offset, size);
    session->reads_added = true;
}

void sftp_write(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle, uint64_t offset, struct byte_queue *data,
                size_t size)
{
    struct byte_queue *output = send_range(session, request, WIRE_WRITE, handle, offset, size);
    if (output && byte_queue_split(output, data, size))
        return;
    byte_queue_consume(data, size);
    sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
}

void sftp_write_bytes(struct sftp_session *session, struct sftp_request *request,
                      const struct sftp_handle *handle, uint64_t offset, const void *bytes,
                      size_t size)
{
    struct byte_queue *output = send_range(session, request, WIRE_WRITE, handle, offset, size);
    if (output && !byte_queue_add(output, bytes, size))
        sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
}

void sftp_stat(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin(session, request, WIRE_STAT, ANSWER_ATTRS), path);
}

void sftp_plain_lstat(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin(session, request, WIRE_LSTAT, ANSWER_ATTRS), path);
}

void sftp_fstat(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle)
{
    send_handle(begin(session, request, WIRE_FSTAT, ANSWER_ATTRS), handle);
}

void sftp_setstat(struct sftp_session *session, struct sftp_request *request, const char *path,
                  const hawser_attrs *attrs)
{
    send_path_and_attrs(begin(session, request, WIRE_SETSTAT, ANSWER_STATUS), path, attrs);
}

void sftp_fsetstat(struct sftp_session *session, struct sftp_request *request,
                   const struct sftp_handle *handle, const hawser_attrs *attrs)
{
    struct draft draft = begin(session, request, WIRE_FSETSTAT, ANSWER_STATUS);
    add_handle(&draft, handle);
    wire_add_attrs(draft.message, attrs);
    finish(&draft, 0);
}

void sftp_mkdir(struct sftp_session *session, struct sftp_request *request, const char *path,
                const hawser_attrs *attrs)
{
    send_path_and_attrs(begin(session, request, WIRE_MKDIR, ANSWER_STATUS), path, attrs);
}

void sftp_rmdir(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin(session, request, WIRE_RMDIR, ANSWER_STATUS), path);
}

void sftp_remove(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin(session, request, WIRE_REMOVE, ANSWER_STATUS), path);
}

void sftp_rename(struct sftp_session *session, struct sftp_request *request, const char *from,
                 const char *to)
{
    send_paths(begin(session, request, WIRE_RENAME, ANSWER_STATUS), from, to);
}

void sftp_symlink(struct sftp_session *session, struct sftp_request *request, const char *target,
                  const char *path)
{
    send_paths(begin(session, request, WIRE_SYMLINK, ANSWER_STATUS), target, path);
    sftp_release_held(session);
}

void sftp_plain_readlink(struct sftp_session *session, struct sftp_request *request,
                         const char *path)
{
    send_path(begin(session, request, WIRE_READLINK, ANSWER_PATH), path);
}

void sftp_realpath(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin(session, request, WIRE_REALPATH, ANSWER_PATH), path);
}

void sftp_readdir(struct sftp_session *session, struct sftp_request *request,
                  const struct sftp_handle *handle)
{
    send_handle(begin(session, request, WIRE_READDIR, ANSWER_NAMES), handle);
}

void sftp_posix_rename(struct sftp_session *session, struct sftp_request *request, const char *from,
                       const char *to)
{
    send_paths(begin_extension(session, request, SFTP_HAS_POSIX_RENAME, ANSWER_STATUS), from, to);
}

void sftp_fsync(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle)
{
    send_handle(begin_extension(session, request, SFTP_HAS_FSYNC, ANSWER_STATUS), handle);
}

void sftp_statvfs(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin_extension(session, request, SFTP_HAS_STATVFS, ANSWER_SPACE), path);
}

void sftp_expand_path(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    send_path(begin_extension(session, request, SFTP_HAS_EXPAND_PATH, ANSWER_PATH), path);
}

static void on_limits(struct sftp_request *request, struct sftp_reply *reply)
{
    (void)request;
    reply->session->server.settled = !reply->lost;
}

void sftp_request_limits(struct sftp_session *session)
{
    session->limits.done = on_limits;
    struct draft draft = begin_extension(session, &session->limits, SFTP_HAS_LIMITS, ANSWER_LIMITS);
    finish(&draft, 0);
}
