#include "channel/client.h"
#include "sftp/state.h"

enum {
    HEAD_BYTES = 9, /* length, type, and the id or the version */
    MAX_VERSION_BYTES = 64 << 10,
    /* What a read's reply or a write takes besides its data, with the longest handle. */
    DATA_OVERHEAD_BYTES = 32 + SFTP_MAX_HANDLE_BYTES,
};

struct head {
    uint32_t length, id;
    uint8_t type;
    uint32_t data_bytes; /* if it is DATA */
};

static bool peek_head(const struct byte_queue *input, struct head *head)
{
    unsigned char bytes[HEAD_BYTES + 4];
    struct reader reader = reader_of(bytes, byte_queue_peek(input, bytes, sizeof bytes));
    head->length = reader_u32(&reader);
    head->type = reader_u8(&reader);
    head->id = reader_u32(&reader);
    bool whole = !reader.failed;
    head->data_bytes = reader_u32(&reader);
    return whole;
}

/* What follows the head of the first message, in one piece. It fails for lack of memory. */
static struct reader body_of(struct sftp_session *session, size_t size)
{
    size_t contiguous;
    const void *bytes = byte_queue_front(&session->input, &contiguous);
    if (contiguous < size) {
        buffer_truncate(&session->joined, 0);
        void *joined = buffer_extend(&session->joined, size);
        if (!joined) {
            sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
            return (struct reader){.failed = true};
        }
        byte_queue_peek(&session->input, joined, size);
        bytes = joined;
    }
    struct reader body = reader_of(bytes, size);
    reader_bytes(&body, HEAD_BYTES);
    return body;
}

/* Skips what the login shell printed. Text cannot pass for VERSION, whose head is mostly NULs. */
static bool find_version(struct sftp_session *session, struct head *head)
{
    while (peek_head(&session->input, head)) {
        if (head->type == WIRE_VERSION && head->length >= HEAD_BYTES - 4 &&
            head->length <= MAX_VERSION_BYTES && head->id <= UINT8_MAX)
            return true;
        char noise = (char)(head->length >> 24);
        sftp_note(session, &noise, 1);
        byte_queue_consume(&session->input, 1);
        if (++session->noise_bytes > SFTP_MAX_NOISE_BYTES) {
            sftp_fail(session, HAWSER_E_LIMIT,
                      "more than %d KiB of other output came in place of SFTP; silence the "
                      "login shell's start-up files. It began \"%.80s\"",
                      SFTP_MAX_NOISE_BYTES >> 10, session->said.size ? session->said.data : "");
            break;
        }
    }
    return false;
}

static void greet(struct sftp_session *session, uint32_t version, struct reader offers)
{
    if (version != WIRE_PROTOCOL_VERSION) {
        sftp_fail(session, HAWSER_E_UNSUPPORTED,
                  "the server speaks SFTP version %u, and Hawser needs version 3", version);
        return;
    }
    struct sftp_server *server = &session->server;
    server->extensions = 0;
    while (offers.left) {
        struct reader name = reader_string(&offers);
        server->extensions |= wire_extension(name, reader_string(&offers));
    }
    server->greeted = session->version_seen = true;
    if (session->noise_bytes)
        client_log(worker_client(session->owner->worker), HAWSER_LOG_INFO,
                   "%s: skipped %zu bytes that the login shell printed ahead of SFTP",
                   sftp_session_host(session), session->noise_bytes);
    buffer_free(&session->said);
    sftp_release_held(session);
    if (!(server->extensions & SFTP_HAS_LIMITS))
        server->settled = true;
    else if (!server->settled)
        sftp_request_limits(session);
}

/* A limit of 0 means that the server has none to name, which promises nothing. */
static uint32_t data_limit(uint64_t data_bytes, uint64_t message_bytes)
{
    if (!data_bytes)
        data_bytes = SFTP_PLAIN_DATA_BYTES;
    if (message_bytes > DATA_OVERHEAD_BYTES)
        data_bytes = MIN(data_bytes, message_bytes - DATA_OVERHEAD_BYTES);
    return (uint32_t)MIN(data_bytes, SFTP_MAX_DATA_BYTES);
}

static void read_limits(struct sftp_server *server, struct reader *body)
{
    uint64_t message_bytes = reader_u64(body);
    server->max_read_bytes = data_limit(reader_u64(body), message_bytes);
    server->max_write_bytes = data_limit(reader_u64(body), message_bytes);
    uint64_t handles = reader_u64(body);
    server->max_handles = (uint32_t)MIN(handles, UINT32_MAX);
}

static void read_space(hawser_space *space, struct reader *body)
{
    reader_u64(body); /* the preferred size of a transfer */
    space->block_bytes = reader_u64(body);
    space->blocks = reader_u64(body);
    space->blocks_free = reader_u64(body);
    space->blocks_available = reader_u64(body);
    space->files = reader_u64(body);
    space->files_free = reader_u64(body);
    space->files_available = reader_u64(body);
    reader_u64(body); /* the file system's id */
    space->read_only = reader_u64(body) & 1;
    space->max_name_bytes = reader_u64(body);
}

static bool read_handle(struct sftp_handle *handle, struct reader *body)
{
    struct reader bytes = reader_string(body);
    if (bytes.failed || bytes.left > sizeof handle->bytes)
        return false;
    handle->size = (uint16_t)bytes.left;
    memcpy(handle->bytes, bytes.at, bytes.left);
    return true;
}

static bool read_path(struct sftp_session *session, struct sftp_reply *reply, struct reader *body)
{
    uint32_t count = reader_u32(body);
    struct reader path = reader_string(body);
    if (count != 1 || path.failed || path.left > SFTP_MAX_PATH_BYTES ||
        memchr(path.at, '\0', path.left))
        return false;
    buffer_truncate(&session->text, 0);
    buffer_add(&session->text, path.at, path.left);
    if (session->text.failed)
        sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
    reply->path = session->text.size ? session->text.data : "";
    return !session->text.failed;
}

bool sftp_reply_entry(struct sftp_reply *reply, struct reader *name, struct reader *long_name,
                      hawser_attrs *attrs)
{
    *name = reader_string(&reply->names);
    *long_name = reader_string(&reply->names);
    *attrs = wire_attrs(&reply->names);
    return !reply->names.failed;
}

/* Leaves `names` holding exactly the entries that were announced. */
static bool read_names(struct sftp_reply *reply, struct reader *body)
{
    uint32_t count = reader_u32(body);
    reply->end = count == 0; /* as OpenSSH's client takes it */
    reply->names = *body;
    struct reader name, long_name;
    hawser_attrs attrs;
    for (; count; count--)
        if (!sftp_reply_entry(reply, &name, &long_name, &attrs))
            return false;
    reply->names = reader_of(body->at, body->left - reply->names.left);
    return true;
}

static bool read_status(enum wire_answer answer, struct sftp_reply *reply, struct reader *body)
{
    reply->status = reader_u32(body);
    struct reader rest = *body; /* some servers send no text */
    reply->message = reader_string(&rest);
    reply->end = reply->status == SFTP_EOF && (answer == ANSWER_DATA || answer == ANSWER_NAMES);
    reply->code = reply->end ? HAWSER_OK : sftp_status_code(reply->status, reply->message);
    return reply->status != SFTP_OK || answer == ANSWER_STATUS;
}

/* Completes the request, unless the reply does not fit it. */
static bool take_reply(struct sftp_session *session, struct sftp_request *request, uint8_t type,
                       struct reader body)
{
    enum wire_answer answer = request->answer;
    struct sftp_reply reply = {0};
    struct sftp_handle handle;
    hawser_space space;
    bool fits = true;
    if (type == WIRE_STATUS) {
        fits = read_status(answer, &reply, &body);
    } else if (type == WIRE_HANDLE && answer == ANSWER_HANDLE) {
        fits = read_handle(&handle, &body);
        reply.handle = &handle;
    } else if (type == WIRE_ATTRS && answer == ANSWER_ATTRS) {
        reply.attrs = wire_attrs(&body);
    } else if (type == WIRE_NAME && answer == ANSWER_PATH) {
        fits = read_path(session, &reply, &body);
    } else if (type == WIRE_NAME && answer == ANSWER_NAMES) {
        fits = read_names(&reply, &body);
    } else if (type == WIRE_EXTENDED_REPLY && answer == ANSWER_SPACE) {
        read_space(&space, &body);
        reply.space = &space;
    } else if (type == WIRE_EXTENDED_REPLY && answer == ANSWER_LIMITS) {
        read_limits(&session->server, &body);
    } else {
        fits = false;
    }
    if (!fits || body.failed)
        return false;
    sftp_complete(session, request, &reply);
    return true;
}

/* The data stays where it arrived, for the request to take or use in place. */
static void take_data(struct sftp_session *session, struct sftp_request *request,
                      const struct head *head)
{
    struct byte_queue *input = &session->input;
    size_t behind = input->size - 4 - head->length;
    if (head->data_bytes > request->data_bytes) {
        sftp_fail(session, HAWSER_E_PROTOCOL, "the SFTP server answered a read of %u bytes with %u",
                  request->data_bytes, head->data_bytes);
        return;
    }
    byte_queue_consume(input, HEAD_BYTES + 4);
    if (!head->data_bytes)
        sftp_session_count_useless(session);
    sftp_complete(session, request, &(struct sftp_reply){.data = input, .size = head->data_bytes});
    assert(input->size >= behind);
    byte_queue_consume(input, input->size - behind);
}

static struct sftp_request *find_request(struct sftp_session *session, uint32_t id)
{
    for (struct node *node = session->sent.first; node; node = node->next) {
        struct sftp_request *request = CONTAINER_OF(node, struct sftp_request, node);
        if (request->id == id)
            return request;
    }
    return NULL;
}

static void answer(struct sftp_session *session, const struct head *head, size_t size)
{
    struct sftp_request *request = find_request(session, head->id);
    if (!request)
        sftp_fail(session, HAWSER_E_PROTOCOL,
                  "the SFTP server answered a request that was not made");
    else if (head->type == WIRE_DATA && request->answer == ANSWER_DATA &&
             HEAD_BYTES + 4 + (uint64_t)head->data_bytes <= size)
        take_data(session, request, head);
    else if (take_reply(session, request, head->type, body_of(session, size)))
        byte_queue_consume(&session->input, size);
    else
        sftp_fail(session, HAWSER_E_PROTOCOL, "the SFTP server sent a malformed reply of type %u",
                  head->type);
}

bool sftp_receive_message(struct sftp_session *session)
{
    struct head head;
    if (!(session->version_seen ? peek_head(&session->input, &head) : find_version(session, &head)))
        return false;
    if (head.length < HEAD_BYTES - 4 || head.length > SFTP_MAX_MESSAGE_BYTES) {
        sftp_fail(session, HAWSER_E_PROTOCOL,
                  "the SFTP server announced a message of %u bytes, outside the limits of 5 "
                  "bytes and %d MiB; check that nothing else writes to the session's output",
                  head.length, SFTP_MAX_MESSAGE_BYTES >> 20);
        return false;
    }
    size_t size = 4 + (size_t)head.length;
    if (session->input.size < size)
        return false;
    if (session->version_seen) {
        answer(session, &head, size);
    } else {
        struct reader offers = body_of(session, size);
        if (!offers.failed)
            greet(session, head.id, offers);
        byte_queue_consume(&session->input, size);
    }
    return true;
}
